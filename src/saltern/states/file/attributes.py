"""The `attrs` of file.managed: a file's flags, as `lsattr` shows them."""

import os
from collections.abc import Sequence

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.host.process import run
from saltern.registry import Change
from saltern.registry.legacy import Step
from saltern.states.file.steps import apply_steps, combine

_SETTABLE = set("aAcCdDeijmPsStTux")
_LOCKS = set("ai")  # these forbid replacing the file, or changing its owner or mode


def plan_attributes(name: str, attrs: str, steps: Sequence[Step]) -> Sequence[Step]:
    """Extend the `steps` that manage a file, so that it ends with just these flags."""
    if unknown := set(attrs) - _SETTABLE:
        raise ArgumentError(f"'attrs' has flags that cannot be set: {''.join(sorted(unknown))}")
    path = os.path.realpath(name)
    old = _read(path) if os.path.isfile(path) else None
    if old is not None and not steps and _differences(old, attrs) == []:
        return []
    return [SetAttributes(path, old, attrs, steps)]


class SetAttributes(Struct, frozen=True):
    path: str
    old: str | None  # None if there is no file yet
    wanted: str
    steps: Sequence[Step]

    def predict(self) -> Change:
        reports = [step.predict() for step in self.steps]
        if self.old is not None and _differences(self.old, self.wanted):
            reports.append(Change(changes={"attrs": self.wanted}))
        return combine(reports, f"The file {self.path} is set to be changed")

    def apply(self) -> Change:
        locks = "".join(_LOCKS & set(self.old or ""))
        if locks and self.steps:
            self._chattr([f"-{locks}"])
        try:
            reports = apply_steps(self.steps)
        finally:
            if locks and self.steps:
                self._chattr([f"+{locks}"])
        now = _read(self.path)
        if differences := _differences(now, self.wanted):
            self._chattr(differences)
        old = now if self.old is None else self.old
        if _differences(old, self.wanted):
            reports.append(Change(changes={"attrs": {"old": old, "new": self.wanted}}))
        return combine(reports, f"File {self.path} updated")

    def _chattr(self, differences: list[str]) -> None:
        run(["chattr", *differences, self.path], check=True)


def _read(path: str) -> str:
    return run(["lsattr", "-d", path], check=True).stdout.partition(" ")[0].replace("-", "")


def _differences(old: str, wanted: str) -> list[str]:
    """The arguments for `chattr`. The file system sets "e" by itself, so that one stays."""
    added, removed = set(wanted) - set(old), (set(old) & _SETTABLE) - set(wanted) - {"e"}
    signed = (("+", added), ("-", removed))
    return [sign + "".join(sorted(flags)) for sign, flags in signed if flags]
