"""Arguments for the account tools of every platform."""

import os
from collections.abc import Mapping
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line
from saltern.host.tools import run_tool
from saltern.modules.user.interface import UserFields
from saltern.modules.user.records import GECOS_FIELDS
from saltern.registry import ArgumentGroup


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


def field_options(fields: UserFields) -> list[object]:
    """shadow-utils and pw spell these alike."""
    groups = None if fields.groups is None else ",".join(fields.groups)
    numbers = {"-u": fields.uid, "-g": fields.gid, "-G": groups}
    return valued(numbers | {"-d": fields.home, "-s": fields.shell, "-c": fields.comment})


def valued(options: Mapping[str, object]) -> list[object]:
    """The options that have a value, each followed by it."""
    return [word for pair in options.items() if pair[1] is not None for word in pair]


def switches(options: Mapping[str, object]) -> list[object]:
    return [option for option, wanted in options.items() if wanted]


def move_home(old: str, new: str) -> None:
    if old == new or not os.path.isdir(old):
        return
    if os.path.lexists(new):
        raise CommandError(f"The home cannot move to {new}, which exists")
    run_tool("mv", "--", old, new)
