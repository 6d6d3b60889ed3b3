"""What each system of network configuration supplies."""

import fnmatch
import os
from abc import ABC, abstractmethod
from glob import glob

from saltern.host.undo import Command
from saltern.modules.file.systemfile import SystemFile
from saltern.modules.ip.settings import Interface, Route

ETC = "/etc"

Edits = dict[str, str]  # the new text of some files; "" removes one


def etc(*parts: str) -> str:
    return os.path.join(ETC, *parts)


class Provider(ABC):
    """It changes nothing itself. Given `pending` edits, it reads as if they had been made."""

    def __init__(self, pending: Edits | None = None) -> None:
        self._pending = pending or {}

    def read(self, path: str) -> str:
        return self._pending[path] if path in self._pending else SystemFile(path).text

    def matching(self, pattern: str) -> list[str]:
        return sorted({*glob(pattern), *fnmatch.filter(self._pending, pattern)})

    def mode_of(self, path: str) -> int | None:
        """The mode that a file must have; None for that of any other file."""
        return None

    @abstractmethod
    def paths(self, name: str) -> list[str]:
        """The files that may hold an interface's settings and routes."""

    @abstractmethod
    def interface(self, name: str) -> str:
        """An interface's stored settings, without its routes."""

    @abstractmethod
    def routes(self, name: str) -> str: ...

    @abstractmethod
    def in_effect(self, name: str) -> object:
        """A value that changes only with what the settings and routes do to a running interface."""

    @abstractmethod
    def with_interface(self, interface: Interface) -> Edits: ...

    @abstractmethod
    def with_routes(self, name: str, routes: list[Route]) -> Edits: ...

    @abstractmethod
    def up(self, name: str) -> list[Command]: ...

    @abstractmethod
    def down(self, name: str) -> list[Command]: ...

    @abstractmethod
    def reload(self) -> list[Command]:
        """What makes all of the stored configuration take effect."""
