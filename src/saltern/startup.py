"""What keeps a short-lived program short. Most of its time goes to imports."""

import gc
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

# Freeing flushes the open files of users' Python, and closes databases and connections.
_NEED_FREEING = ("saltern.compat.loader", "psycopg", "sqlite3", "zmq")


def tune() -> None:
    """Call it before other imports."""
    gc.set_threshold(100_000)  # imports and parsing make much that lasts, and little garbage
    # msgspec takes `typing_extensions` if it happens to be installed, and with it `inspect` and
    # `ast`: a tenth of a short command's time, for nothing that `typing` lacks.
    with hiding("typing_extensions"), postponing("msgspec.inspect", "textwrap"):
        import_module("msgspec")


@contextmanager
def hiding(*names: str) -> Iterator[None]:
    """A library that is imported inside finds these optional modules missing."""
    yield from _replacing(names, lambda _: None)


@contextmanager
def postponing(*names: str) -> Iterator[None]:
    """A library that is imported inside gets these modules when it first uses them."""
    yield from _replacing(names, _Postponed)


class _Postponed(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if sys.modules.get(self.__name__) is self:
            del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


def _replacing(names: tuple[str, ...], make: Callable[[str], Any]) -> Iterator[None]:
    wanted = () if _has_threads() else names  # another thread may be importing them for real
    stand_ins = {name: make(name) for name in wanted if name not in sys.modules}
    sys.modules.update(stand_ins)
    try:
        yield
    finally:
        for name, stand_in in stand_ins.items():
            if sys.modules.get(name, ...) is stand_in:
                del sys.modules[name]


def import_attribute(package: str, name: str, home: str | None) -> Any:
    """For a package's `__getattr__`. `home` is the module that has `name`, if any does."""
    if not home:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return getattr(import_module(home), name)


def end(status: int) -> NoReturn:
    """As `sys.exit`, without freeing every object, which takes a twentieth of a short command."""
    if _has_threads() or any(name in sys.modules for name in _NEED_FREEING):
        gc.freeze()  # spares a last collection of everything
        sys.exit(status)
    import atexit

    atexit._run_exitfuncs()
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):  # it is closed
            stream.flush()
    os._exit(status)


def _has_threads() -> bool:
    return "threading" in sys.modules and sys.modules["threading"].active_count() > 1
