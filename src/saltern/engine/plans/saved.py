"""The plans that a host keeps, one private file each."""

import os
import re
from contextlib import suppress
from typing import Any, Literal

import msgspec
from msgspec import Struct

from saltern.errors import ArgumentError, StoreError
from saltern.host.files import replace_file
from saltern.ops.encoding import pack, unpack_all

FORMAT = 1
MOST_PLANS = 100
_ID = re.compile(r"[0-9]{20}(_[0-9]{1,20})?")

Mark = Literal["planned", "dependent", "unplannable"]


class Fingerprints(Struct, frozen=True, array_like=True):
    """Of one state's dry run. One that is empty is not compared."""

    host: str  # what its steps expect to find
    steps: str
    outcome: str
    arguments: str

    def differences(self, now: "Fingerprints") -> list[str]:
        return [n for n in self.__struct_fields__ if getattr(self, n) not in ("", getattr(now, n))]


class SavedState(Struct, omit_defaults=True):
    mark: Mark
    fingerprints: Fingerprints
    contents: dict[str, bytes] = {}  # rendered files by path, if they hold no secret


class Act(Struct, frozen=True):
    user: str
    jid: str
    time: float


class SavedPlan(Struct, kw_only=True):
    format: int = FORMAT
    made: Act  # its job's id is the plan's
    expires: float
    mods: list[str]
    whitelist: list[str]
    options: dict[str, Any]  # of `state.apply`
    secret_pillar: str = ""  # the fingerprint of a `pillar=` that must be given again
    sources: str = ""  # the fingerprint of a tree and pillar that could not be pinned
    states: dict[str, SavedState]
    applied: Act | None = None


class SavedPlans:
    def __init__(self, cachedir: str) -> None:
        self._folder = os.path.join(cachedir, "plans")

    def ids(self) -> list[str]:
        """Oldest first."""
        names = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return sorted(filter(_ID.fullmatch, names))

    def load(self, plan_id: str) -> SavedPlan:
        if plan_id not in self.ids():
            raise ArgumentError(
                f"This host has no plan '{plan_id}'. state.plans lists those that it has."
            )
        return read_plan(os.path.join(self._folder, plan_id))

    def save(self, plan: SavedPlan) -> None:
        os.makedirs(self._folder, 0o700, exist_ok=True)
        replace_file(os.path.join(self._folder, plan.made.jid), pack(plan), mode=0o600)
        others = [each for each in self.ids() if each != plan.made.jid]
        for old in others[: 1 - MOST_PLANS]:
            with suppress(FileNotFoundError):
                os.unlink(os.path.join(self._folder, old))


def read_plan(path: str) -> SavedPlan:
    try:
        with open(path, "rb") as file:
            (data,) = unpack_all(file.read())
        if data["format"] > FORMAT:
            raise StoreError(f"{path} was written by a newer release of Saltern")
        return msgspec.convert(data, SavedPlan)
    except (ValueError, LookupError, TypeError, msgspec.ValidationError) as error:
        raise StoreError(f"{path} is damaged: {error}") from None
