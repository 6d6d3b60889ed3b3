"""Keeping a process on the release that it started with, whatever is installed meanwhile.

Imports are lazy, so after `pip install -U` a process would mix two releases, or find no files at
all. `pin` copies the sources of Saltern and its libraries into one unnamed file, and later imports
read from that, in forked processes too. Each folder's listing is in the file too, to save memory.

A helper program runs this source before it can import anything of Saltern's: see `command`.
"""

import contextlib
import marshal
import os
import sys
from collections.abc import Iterable, Sequence
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ExtensionFileLoader,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from importlib.util import find_spec, spec_from_file_location
from typing import Any, NamedTuple

# What daemons and jobs import. Those that only draw a command's output are left out.
PACKAGES = (
    *("saltern", "cronsim", "cryptography", "dateutil", "distro", "dulwich", "jinja2"),
    *("mako", "markupsafe", "msgpack", "msgspec", "nacl", "packaging", "psutil", "regex"),
    *("tomli_w", "tomlkit", "urllib3", "yaml", "zmq"),
)

_HAS_PROC = sys.platform == "linux"
_RUN_FROM_COPY = "import os, sys; exec(os.pread(*map(int, sys.argv[1:4]))); _run_program()"


class _Module(NamedTuple):
    path: str
    inode: int
    mtime: float
    size: int
    place: int  # a source's offset in the copy, or an open descriptor of a native module

    def is_installed(self) -> bool:
        try:
            found = os.stat(self.path)
        except OSError:
            return False
        return (found.st_ino, found.st_mtime, found.st_size) == self[1:4]


class _Release:
    """A finder for `sys.meta_path`."""

    def __init__(
        self, copy: int, folders: dict[str, str], listings: dict[str, tuple[int, int]]
    ) -> None:
        self._copy, self._folders = copy, folders
        self._listings = listings  # each package's: size and offset
        self._index = 0, 0  # the size and offset of `folders` and `listings` in the copy
        self.descriptors = [copy]

    def make_copy(self) -> None:
        for package, folder in self._folders.items():
            self._keep_package(package, folder)
        index = marshal.dumps((self._folders, self._listings))
        self._index = len(index), self._append(index)

    def python_arguments(self) -> list[str]:
        """With these, a new interpreter runs this module from the copy, and then a program."""
        source = self.find(__name__)
        assert source
        numbers = self._copy, source.size, source.place, *self._index
        return ["-c", _RUN_FROM_COPY, *map(str, numbers)]

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        if not (folder := self._folders.get(name.partition(".")[0])):
            return None
        if not (module := self.find(name)):
            later = PathFinder.find_spec(name, path)
            if later and (later.origin or "").startswith(folder + os.sep):
                raise ModuleNotFoundError(f"No module named '{name}' in this release", name=name)
            return None
        if module.path.endswith(".py"):
            loader = _Loader(name, module, self._copy)
            return spec_from_file_location(name, module.path, loader=loader)
        return spec_from_file_location(name, module.path, loader=_NativeLoader(name, module))

    def find(self, name: str) -> _Module | None:
        parent, _, last = name.rpartition(".")
        found = self.listing(name).get("__init__") or self.listing(parent).get(last)
        return _Module(*found) if found else None

    def listing(self, package: str) -> dict[str, Any]:
        """The fields of each module's `_Module`, and None for each folder."""
        place = self._listings.get(package)
        return marshal.loads(os.pread(self._copy, *place)) if place else {}

    def _keep_package(self, package: str, folder: str) -> None:
        listing: dict[str, Any] = {}
        # Native modules come last, so that they win as they do in Python's own finder.
        for entry in sorted(os.scandir(folder), key=lambda entry: not entry.name.endswith(".py")):
            stem, dot, suffix = entry.name.partition(".")
            if dot and f".{suffix}" in (".py", *EXTENSION_SUFFIXES):
                listing[stem] = tuple(self._keep(entry.path))
            elif not dot and stem not in ("__pycache__", "tests") and entry.is_dir():
                listing.setdefault(stem, None)
                self._keep_package(f"{package}.{stem}", entry.path)
        packed = marshal.dumps(listing)
        self._listings[package] = len(packed), self._append(packed)

    def _keep(self, path: str) -> _Module:
        file = os.open(path, os.O_RDONLY)
        found = os.fstat(file)
        place = file  # an open file outlives its removal
        if path.endswith(".py"):
            try:
                place = os.lseek(self._copy, 0, os.SEEK_END)
                while part := os.read(file, 2**15):
                    self._append(part)
            finally:
                os.close(file)
        else:
            self.descriptors.append(file)
        return _Module(path, found.st_ino, found.st_mtime, found.st_size, place)

    def _append(self, data: bytes) -> int:
        offset = os.lseek(self._copy, 0, os.SEEK_END)
        while data:
            data = data[os.write(self._copy, data) :]
        return offset


class _Loader(SourceFileLoader):
    """Uses and writes cached bytecode only while the source is still the installed one."""

    def __init__(self, name: str, module: _Module, copy: int) -> None:
        super().__init__(name, module.path)
        self._module, self._copy = module, copy

    def path_stats(self, path: str) -> dict[str, Any]:
        return {"mtime": self._module.mtime, "size": self._module.size}

    def get_data(self, path: str) -> bytes:
        if path == self.path:
            return os.pread(self._copy, self._module.size, self._module.place)
        data = super().get_data(path)
        if path.endswith(".pyc") and not self._module.is_installed():
            raise FileNotFoundError(path)
        return data

    def set_data(self, path: str, data: Any, *, _mode: int = 0o666) -> None:
        if self._module.is_installed():
            super().set_data(path, data, _mode=_mode)


class _NativeLoader(ExtensionFileLoader):
    """The system loads a library only by a name, so one that was replaced is given a new name."""

    def __init__(self, name: str, module: _Module) -> None:
        super().__init__(name, module.path)
        self._module = module

    def create_module(self, spec: ModuleSpec) -> Any:
        if self._module.is_installed():
            return super().create_module(spec)
        if _HAS_PROC:
            spec.origin = f"/proc/self/fd/{self._module.place}"
            return super().create_module(spec)
        import tempfile

        with tempfile.NamedTemporaryFile() as copy:
            copy.write(os.pread(self._module.place, self._module.size, 0))
            copy.flush()
            spec.origin = copy.name
            return super().create_module(spec)


_pinned: _Release | None = None


def pin(cachedir: str = "/tmp", more_packages: Iterable[str] = ()) -> None:
    """Only the first call counts. A package that is not installed yet can still be added later."""
    global _pinned
    if _pinned:
        return
    folders = {
        name: spec.submodule_search_locations[0]
        for name in (*PACKAGES, *more_packages)
        if (spec := find_spec(name)) and spec.origin and spec.submodule_search_locations
    }
    for place in ("/var/tmp", cachedir):  # the cache's disk is better kept for results
        try:
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(os.close, copy := _unnamed_file(place))
                release = _Release(copy, folders, {})
                release.make_copy()
                on_failure.pop_all()
        except OSError as error:
            problem = error.strerror
        else:
            _pinned = release
            sys.meta_path.insert(0, release)
            return
    from saltern.logs import Log

    log = Log(__name__)
    log.warning("Cannot keep a copy of this release (%s). Restart after any upgrade", problem)


def command(module: str) -> tuple[list[str], list[int]]:
    """The command that runs a module of this release as a program, and descriptors to pass it."""
    if not _pinned:
        return [sys.executable, "-P", "-m", module], []
    return [sys.executable, "-P", *_pinned.python_arguments(), module], _pinned.descriptors


def _run_program() -> None:
    """The other end of `command`."""
    import runpy

    copy, _, _, size, offset = map(int, sys.argv[1:6])
    del sys.argv[:6]
    sys.meta_path.insert(0, _Release(copy, *marshal.loads(os.pread(copy, size, offset))))
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


def is_replaced() -> bool:
    """Whether Saltern has been upgraded or removed since `pin`."""
    return bool(_pinned and (module := _pinned.find("saltern")) and not module.is_installed())


def children(package: str, folder: str) -> Iterable[str]:
    """What one of Saltern's packages holds in this release. Not every name need be a module's."""
    if _pinned:
        return _pinned.listing(package)
    return (entry.removesuffix(".py") for entry in os.listdir(folder))


def modification_times(package: str, folder: str) -> list[float]:
    """Of the modules directly in one of Saltern's packages, in this release."""
    if _pinned:
        return [_Module(*found).mtime for found in _pinned.listing(package).values() if found]
    with os.scandir(folder) as entries:
        return [e.stat().st_mtime for e in entries if e.is_file()]


def stamp(package: str) -> tuple[float, int] | None:
    """What tells one installation of a package from another. It is not imported."""
    if _pinned and (module := _pinned.find(package)):
        return module.mtime, module.size
    if not (spec := find_spec(package)) or not spec.origin:
        return None
    found = os.stat(spec.origin)
    return found.st_mtime, found.st_size


def _unnamed_file(folder: str) -> int:
    """As `tempfile` makes one, without the 2 MB that its imports would add to a minion."""
    path = os.path.join(folder, f".saltern-{os.urandom(8).hex()}")
    file = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
    os.unlink(path)
    return file
