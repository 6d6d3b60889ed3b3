"""Changing accounts with shadow-utils, which Debian and the RHEL family share."""

from collections.abc import Iterable, Mapping
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.host.tools import run_tool
from saltern.modules.user.records import GECOS_FIELDS
from saltern.registry import ArgumentGroup
from saltern.registry.types import absolute


class Gecos(ArgumentGroup, frozen=True, kw_only=True):
    """The parts of an account's comment field. None leaves a part as it is."""

    fullname: str | None = None
    roomnumber: str | None = None
    workphone: str | None = None
    homephone: str | None = None
    other: str | None = None

    def given(self) -> dict[str, str]:
        """Only the last part can hold a comma: in another, it would shift those that follow."""
        return {
            key: one_line(value, key, ":" if key == "other" else ":,")
            for key in GECOS_FIELDS
            if (value := getattr(self, key)) is not None
        }

    def over(self, current: Mapping[str, Any]) -> str:
        parts = {**current, **self.given()}
        return ",".join(parts.get(key, "") for key in GECOS_FIELDS).rstrip(",")


def account_name(name: Any) -> str:
    """Directory services allow spaces in a name, so only the tools may refuse those."""
    text = one_line(name, "a user or group name", ":,")
    if not text.strip() or text.startswith("-"):
        raise ArgumentError(f"Invalid user or group name {text!r}")
    return text


def run_on(tool: str, name: str, options: Iterable[object] = (), root: str | None = None) -> None:
    """Run one of the tools that take options and then the name of a user or group."""
    run_tool(tool, *_chroot(root), *options, "--", account_name(name))


def valued(options: Mapping[str, object]) -> list[object]:
    """The options that have a value, each followed by it."""
    return [word for pair in options.items() if pair[1] is not None for word in pair]


def switches(options: Mapping[str, object]) -> list[object]:
    return [option for option, wanted in options.items() if wanted]


def store_hash(name: str, hashed: str, root: str | None = None) -> None:
    """The hash goes through a pipe: a command line is open to every user."""
    line = f"{account_name(name)}:{one_line(hashed, 'the password hash', ':')}\n"
    run_tool("chpasswd", *_chroot(root), "-e", stdin=line)


def _chroot(root: str | None) -> list[str]:
    return ["--root", absolute(root)] if root else []
