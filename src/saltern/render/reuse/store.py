"""A host's records of renders, on disk.

An output can hold a secret in any form. So a job that knows secrets encrypts its entries with a key
that is made from them all, and is stored nowhere.
"""

import marshal
import os
import sys
from _blake2 import blake2b
from functools import cache
from typing import Any

from saltern import __version__
from saltern.host import release
from saltern.render.diskcache import DiskCache
from saltern.secrecy.known import Secrets

_FORMAT = 1
_LIBRARIES = ("saltern", "jinja2", "markupsafe", "yaml")
_PACKAGES = ("dialect", "render/jinja", "render/filters", "render/reuse")


class Store:
    """An entry replaces the older one in its `slot`, and is given only for the same `text`."""

    def __init__(self, cachedir: str, secrets: Secrets) -> None:
        self._disk, self._secrets = DiskCache(os.path.join(cachedir, "renders")), secrets
        self._counts, self._key = (-1, -1), b""

    def key(self) -> bytes:
        """The digest of this release and of the job's secrets, which only ever grow."""
        secrets = self._secrets
        if self._counts != (counts := (len(secrets.values), len(secrets.decrypted))):
            known = ascii([_release(), sorted(secrets.values), sorted(secrets.decrypted)])
            self._counts, self._key = counts, blake2b(known.encode(), digest_size=32).digest()
        return self._key

    def get(self, slot: bytes, text: bytes) -> Any:
        """None if there is no such entry."""
        entry = self._disk.get(self._name(slot))
        if entry and self._secrets.values:
            from saltern.render.reuse.encrypted import decrypt

            entry = decrypt(self.key(), slot, entry)
        header = self.key() + text
        return marshal.loads(entry[len(header) :]) if entry and entry.startswith(header) else None

    def put(self, slot: bytes, text: bytes, value: Any) -> bool:
        try:
            entry = self.key() + text + marshal.dumps(value)
        except ValueError:  # such as a key that is an undefined variable
            return False
        if self._secrets.values:
            from saltern.render.reuse.encrypted import encrypt

            entry = encrypt(self.key(), slot, entry)
        self._disk.put(self._name(slot), entry)
        return True

    def _name(self, slot: bytes) -> str:
        return f"{slot.hex()} {bool(self._secrets.values)}"


@cache
def _release() -> list[Any]:
    """The files' times tell apart two builds that carry the same version."""
    top = os.path.dirname(sys.modules["saltern"].__file__ or "")
    times = [
        sorted(release.modification_times(f"saltern.{each.replace('/', '.')}", f"{top}/{each}"))
        for each in _PACKAGES
    ]
    return [_FORMAT, sys.version, __version__, times, [*map(release.stamp, _LIBRARIES)]]
