"""What the service functions and states need from an init system."""

import re
from typing import Literal, Protocol

from msgspec import Struct

from saltern.errors import ArgumentError

Verb = Literal["start", "stop", "restart", "reload", "force-reload", "full-restart"]


class Status(Struct, frozen=True):
    available: bool = False
    running: bool = False
    in_transit: bool = False  # it is starting or stopping, or waits to be restarted
    outdated: bool = False  # its definition has changed since the init system read it


class ServiceManager(Protocol):
    """Methods raise CommandError, with the tool's own words."""

    offline: bool  # the init system is installed but does not run, as in a chroot

    def names(self) -> list[str]: ...

    def status(self, name: str, sig: str | None = None) -> Status:
        """`sig` finds the service by its process, where the init system keeps no track."""

    def is_enabled(self, name: str) -> bool | None:
        """Whether it starts at boot; None if it has no such switch."""

    def set_enabled(self, name: str, enabled: bool) -> None: ...

    def is_masked(self, name: str, runtime: bool) -> bool: ...

    def set_masked(self, name: str, masked: bool, runtime: bool) -> None: ...

    def act(self, verb: Verb, name: str, no_block: bool = False) -> None: ...

    def reread(self) -> None:
        """Have the init system read its definitions again."""

    def properties(self, name: str) -> dict[str, str]: ...


def checked(name: str) -> str:
    """Refuse what a tool would read as an option, a path or a pattern."""
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_:.@+\\-]*", name):
        raise ArgumentError(f"{name!r} is not a service name")
    return name
