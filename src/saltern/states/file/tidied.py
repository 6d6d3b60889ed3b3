"""file.tidied."""

import re
from collections.abc import Sequence
from datetime import date
from typing import Annotated, Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host import paths
from saltern.ops import Found, Remove
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Parsed, Texts


def parse_size(size: Any) -> float:
    """Read `10`, `10K` or `10KiB` (powers of 1024), or `10KB` (powers of 1000)."""
    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:b|([kmgtp])(ib|b)?)?", str(size).strip().lower())
    if not parts:
        raise ValueError("a number of bytes such as 500M")
    base = 1000.0 if parts[3] == "b" else 1024.0
    return float(parts[1]) * float(base ** " kmgtp".index(parts[2] or " "))


class Limits(ArgumentGroup, frozen=True, kw_only=True):
    """0 is no limit."""

    age: int = 0
    size: Annotated[float, Parsed(parse_size)] = 0
    time_comparison: str = "atime"
    age_size_logical_operator: str = "OR"
    age_size_only: str | None = None

    def in_force(self) -> set[str]:
        if self.age < 0:
            raise ArgumentError("'age' must not be negative")
        given = {name for name, limit in (("age", self.age), ("size", self.size)) if limit}
        if not self.age_size_only:
            return given
        only = _choose(self.age_size_only, "age", "size")
        if given and only not in given:
            raise ArgumentError(f"'age_size_only' is '{only}', but no '{only}' is given")
        return given & {only}

    def are_reached_by(self, found: Found) -> bool:
        size = found.size if found.kind == "file" else 0
        reached = {"age": self._days_old(found) >= self.age, "size": size >= self.size}
        verdicts = [reached[name] for name in self.in_force()]
        needs_both = _choose(self.age_size_logical_operator, "and", "or") == "and"
        return all(verdicts) if needs_both or not verdicts else any(verdicts)

    def _days_old(self, found: Found) -> int:
        clock = _choose(self.time_comparison, "atime", "ctime", "mtime")
        if clock == "atime" and found.kind in ("folder", "link"):
            clock = "mtime"  # just looking at these, as a dry run does, sets their atime
        return (date.today() - date.fromtimestamp(getattr(found, clock))).days


class Selection(ArgumentGroup, frozen=True, kw_only=True):
    matches: Texts | None = None
    exclude: Texts = ()
    full_path_match: bool = False
    rmdirs: bool = False
    rmlinks: bool = True
    followlinks: bool = False

    def names(self, found: Found) -> bool:
        return self.matches is None or self._fits(found, self.matches)

    def protects(self, found: Found) -> bool:
        may_go = {"folder": self.rmdirs, "link": self.rmlinks}.get(found.kind, True)
        return not may_go or self._fits(found, self.exclude)

    def _fits(self, found: Found, patterns: Sequence[str]) -> bool:
        name = found.path if self.full_path_match else paths.basename(found.path)
        try:
            return any(re.match(pattern, name) for pattern in patterns)
        except re.error as error:
            raise ArgumentError(f"The pattern {error.pattern!r} is malformed: {error}") from None


@state("file.tidied")
def tidied(ctx: ReadContext, name: AbsolutePath, *, limits: Limits, selection: Selection) -> Plan:
    """Remove what is below a folder and is `age` days old or `size` bytes large.

    Only the limits that are given count; with neither, all that matches is removed. `matches` and
    `exclude` are lists of regular expressions. A folder goes only with `rmdirs`, and only if all
    that it holds has reached the limits too and is not excluded.

    Example:
        /var/tmp/uploads:
          file.tidied:
            - age: 7
            - time_comparison: mtime
    """
    if not ctx.host.is_folder(name):
        raise StateError(f"{name} does not exist or is not a directory.")
    limits.in_force()
    unwanted = _Search(ctx, limits, selection).below(ctx.host.inspect(name)).removed
    if not unwanted:
        return Plan(comment=f"Nothing to remove from directory {name}")
    ending = Step(
        predicted=Change(f"{name} is set for tidy"),
        done=Change(f"Removed {len(unwanted)} files or directories from directory {name}"),
    )
    return Plan([*map(_removal, unwanted), ending])


def _removal(found: Found) -> Step:
    report = Change(changes={"removed": [found.path]})
    # Emptying a folder modifies it. It is safe all the same, since only an empty one is removed.
    expect = found if found.kind == "folder" else found.unmodified()
    return Step(
        op=Remove(found.path), expect=expect, predicted=report, done=report, group=found.path
    )


class _Content(Struct):
    """A folder's content at any depth, innermost first."""

    removed: list[Found] = []  # what goes even if the folder stays
    everything: list[Found] = []
    may_all_go: bool = True


class _Search(Struct):
    ctx: ReadContext
    limits: Limits
    selection: Selection
    entered: set[str] = set()

    def below(self, folder: Found) -> _Content:
        content, host = _Content(), self.ctx.host
        self.entered.add(host.real_path(folder.path))
        for found in host.walk(folder.path if folder.kind == "link" else folder, max_depth=1):
            inner = self.below(found) if self._enters(found) else _Content(may_all_go=False)
            may_go = not self.selection.protects(found) and self.limits.are_reached_by(found)
            if found.kind == "folder":
                may_go &= inner.may_all_go
            # What a link leads to does not go with the link.
            whole = [*(inner.everything if found.kind == "folder" else inner.removed), found]
            content.removed += whole if may_go and self.selection.names(found) else inner.removed
            content.everything += whole
            content.may_all_go &= may_go
        return content

    def _enters(self, found: Found) -> bool:
        host = self.ctx.host
        if found.kind != "folder" and not (
            self.selection.followlinks and host.is_folder(found.path)
        ):
            return False
        return host.real_path(found.path) not in self.entered


def _choose(word: str, *choices: str) -> str:
    if word.lower() not in choices:
        raise ArgumentError(f"'{word}' must be one of {', '.join(choices)}")
    return word.lower()
