"""A host's records of renders, on disk, with the job's secrets cut out.

An entry names each secret by its place among all the job's secrets, and is found only by a job that
has the very same ones. One that holds a secret in another known form is not written.
"""

import marshal
import os
import re
import sys
from functools import cache
from typing import Any

from saltern import __version__
from saltern.host import release
from saltern.render.diskcache import DiskCache
from saltern.render.reuse.digests import Digests
from saltern.secrecy.known import Secrets

_FORMAT = 1
_LIBRARIES = ("saltern", "jinja2", "markupsafe", "yaml")
_PACKAGES = ("dialect", "render/jinja", "render/filters", "render/reuse")


class Store:
    """An entry replaces the older one in its `slot`, and is given only for the same `text`."""

    def __init__(self, cachedir: str, secrets: Secrets) -> None:
        self._disk, self._secrets = DiskCache(os.path.join(cachedir, "renders")), secrets
        self._counts, self._version = (-1, -1), b""
        self._lines: list[bytes] = []

    def version(self) -> bytes:
        """The digest of this release and of the job's secrets, which only ever grow."""
        secrets = self._secrets
        if self._counts != (counts := (len(secrets.values), len(secrets.decrypted))):
            known = [sorted(secrets.values), sorted(secrets.decrypted)]
            self._counts, self._version = counts, Digests(float("inf")).of([_release(), known])
            lines = {line.strip() for value in secrets.values for line in value.splitlines()}
            self._lines = sorted(line.encode(errors="surrogatepass") for line in lines if line)
        return self._version

    def get(self, slot: bytes, text: bytes) -> Any:
        """None if there is no such entry."""
        header = self.version() + slot + text
        if not (stored := self._disk.get(slot.hex())) or not stored.startswith(header):
            return None
        parts = marshal.loads(stored[len(header) :])
        parts[1::2] = map(self._lines.__getitem__, parts[1::2])
        return marshal.loads(b"".join(parts))

    def put(self, slot: bytes, text: bytes, value: Any) -> bool:
        header = self.version() + slot + text
        try:
            data = marshal.dumps(value)
        except ValueError:  # such as a key that is an undefined variable
            return False
        present = {line: at for at, line in enumerate(self._lines) if line in data}
        if self._lines and self._holds_another_form(data, present):
            return False
        parts: list[Any] = _split(data, list(present))
        parts[1::2] = map(present.__getitem__, parts[1::2])
        self._disk.put(slot.hex(), header + marshal.dumps(parts))
        return True

    def _holds_another_form(self, data: bytes, present: dict[bytes, int]) -> bool:
        from saltern.secrecy.forms import MIN_LENGTH

        # Cutting out a short secret could break up the form of a long one.
        rest = _split(data, [line for line in present if len(line) >= MIN_LENGTH])[::2]
        return self._secrets.occur_in(b"\0".join(rest).decode(errors="replace"))


def _split(data: bytes, lines: list[bytes]) -> list[bytes]:
    """Every second part is one of `lines`."""
    if not lines:
        return [data]
    longest_first = sorted(lines, key=len, reverse=True)
    return re.split(b"(%s)" % b"|".join(map(re.escape, longest_first)), data)


@cache
def _release() -> list[Any]:
    """The files' times tell apart two builds that carry the same version."""
    top = os.path.dirname(sys.modules["saltern"].__file__ or "")
    times = [
        sorted(release.modification_times(f"saltern.{each.replace('/', '.')}", f"{top}/{each}"))
        for each in _PACKAGES
    ]
    return [_FORMAT, sys.version, __version__, times, [*map(release.stamp, _LIBRARIES)]]
