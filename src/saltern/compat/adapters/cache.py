"""`salt.cache` and `salt.payload`: values that users' code keeps between jobs."""

import builtins
import os
import time
from collections.abc import Callable, Mapping
from typing import Any

from saltern.compat.adapters.exceptions import SaltCacheError
from saltern.compat.dunders import plain
from saltern.errors import SalternError, describe_os_error
from saltern.host import files
from saltern.messages.codec import pack, unpack

_FOLDER = "banks"
_SUFFIX = ".msgpack"


def dumps(msg: Any, **_: Any) -> bytes:
    return pack(plain(msg))


def loads(msg: bytes, **_: Any) -> Any:
    return unpack(msg)


class Cache:
    """A bank is a folder below `cachedir`, and a key is a file. Only the owner can read them."""

    def __init__(self, opts: Mapping[str, Any], cachedir: str | None = None, **_: Any) -> None:
        self.opts = opts
        self._root = os.path.join(cachedir or opts["cachedir"], _FOLDER)

    def store(self, bank: str, key: str, data: Any, expires: float | None = None) -> None:
        path, deadline = self._path(bank, key), expires and time.time() + expires
        try:
            os.makedirs(self._root, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            files.replace_file(path, dumps({"data": data, "expires": deadline}), mode=0o600)
        except OSError as error:
            raise SaltCacheError(f"Cannot write {describe_os_error(error)}") from None

    def fetch(self, bank: str, key: str) -> Any:
        """The value, or `{}` if there is none."""
        if entry := self._read(bank, key):
            return entry["data"]
        return _minion_data(bank, key) if self.opts.get("__role") == "master" else {}

    def contains(self, bank: str, key: str | None = None) -> bool:
        return os.path.isdir(self._path(bank)) if key is None else bool(self._read(bank, key))

    def updated(self, bank: str, key: str) -> int | None:
        found = files.look_at(self._path(bank, key))
        return int(found.st_mtime) if found else None

    def flush(self, bank: str, key: str | None = None) -> bool:
        return files.remove_path(self._path(bank, key))

    def list(self, bank: str) -> builtins.list[str]:
        """The keys of a bank, and the banks within it."""
        folder = self._path(bank)
        entries = os.scandir(folder) if os.path.isdir(folder) else ()
        kept = (each.name for each in entries if each.is_dir() or each.name.endswith(_SUFFIX))
        return sorted({name.removesuffix(_SUFFIX) for name in kept})

    def cache(
        self, bank: str, key: str, fun: Callable[..., Any], loop_fun: Any = None, **kwargs: Any
    ) -> Any:
        """The stored value, or a new one from `fun` if that is empty or older than `expire`."""
        age = time.time() - (self.updated(bank, key) or 0)
        if age <= kwargs.get("expire", 86400) and (data := self.fetch(bank, key)):
            return data
        data = fun(**kwargs)
        if loop_fun:
            data = [loop_fun(item) for item in data]
        self.store(bank, key, data)
        return data

    def _read(self, bank: str, key: str) -> dict[str, Any] | None:
        path = self._path(bank, key)
        try:
            with open(path, "rb") as file:
                entry = loads(file.read())
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SaltCacheError(f"Cannot read {describe_os_error(error)}") from None
        except SalternError:  # a damaged entry is fetched again, like a missing one
            return None
        if not isinstance(entry, dict) or "data" not in entry:
            return None
        return None if 0 < (entry.get("expires") or 0) < time.time() else entry

    def _path(self, bank: str, key: str | None = None) -> str:
        """Banks and keys are often named after minions, so they must not lead elsewhere."""
        name = bank if key is None else f"{bank}/{key}{_SUFFIX}"
        if ".." in name.split("/") or "\0" in name:
            raise SaltCacheError(f"{name!r} is not a valid name in the cache")
        return f"{self._root}/{name}"


def _minion_data(bank: str, key: str) -> Any:
    """Salt's master keeps each minion's grains and pillar in its cache, where runners read them."""
    is_old_layout = os.path.dirname(bank) == "minions" and key == "data"
    if not is_old_layout and bank not in ("grains", "pillar"):
        return {}
    from saltern.compat.adapters.minions import get_minion_data

    _, grains, pillar = get_minion_data(os.path.basename(bank) if is_old_layout else key, {})
    found = {name: data for name, data in (("grains", grains), ("pillar", pillar)) if data}
    return found if is_old_layout else found.get(bank, {})
