"""file.tidied."""

import os
import stat
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.host.files import look_at, remove_path
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan
from saltern.registry.types import absolute
from saltern.states.file.steps import Action


class Criteria(ArgumentGroup, frozen=True, kw_only=True):
    age: int = 0
    size: Any = 0
    time_comparison: str = "atime"
    age_size_logical_operator: str = "OR"
    age_size_only: str | None = None
    matches: Any = None
    exclude: Any = None
    full_path_match: bool = False
    rmdirs: bool = False
    rmlinks: bool = True

    def condemn(self, path: str, found: os.stat_result) -> bool:
        is_folder, is_link = stat.S_ISDIR(found.st_mode), stat.S_ISLNK(found.st_mode)
        if (is_folder and not self.rmdirs) or (is_link and not self.rmlinks):
            return False
        name = path if self.full_path_match else os.path.basename(path)
        if _matches(name, self.exclude) or not (
            self.matches is None or _matches(name, self.matches)
        ):
            return False
        old = self._days_old(found) >= self.age
        large = (0 if is_folder or is_link else found.st_size) >= parse_size(self.size)
        if self.age_size_only:
            return old if _choose(self.age_size_only, "age", "size") == "age" else large
        both = _choose(self.age_size_logical_operator, "and", "or") == "and"
        return (old and large) if both else (old or large)

    def _days_old(self, found: os.stat_result) -> int:
        from datetime import date

        moment = getattr(found, "st_" + _choose(self.time_comparison, "atime", "ctime", "mtime"))
        return abs(date.today() - date.fromtimestamp(moment)).days


@state("file.tidied")
def tidied(ctx: Context, name: str, *, criteria: Criteria, followlinks: bool = False) -> Plan:
    """Remove what is below a folder and is `age` days old or `size` bytes large.

    Both default to 0, which everything meets: to go by one alone, set `age_size_only`. `matches`
    and `exclude` are lists of regular expressions. Folders go only with `rmdirs`.

    Example:
        /var/tmp/uploads:
          file.tidied:
            - age: 7
            - age_size_only: age
            - time_comparison: mtime
    """
    name = absolute(name)
    if not os.path.isdir(name):
        raise StateError(f"{name} does not exist or is not a directory.")
    doomed = []
    for parent, folders, files in os.walk(name, topdown=False, followlinks=followlinks):
        for path in (os.path.join(parent, entry) for entry in files + folders):
            if (found := look_at(path, follow_symlinks=False)) and criteria.condemn(path, found):
                doomed.append(path)
    if not doomed:
        return Plan(comment=f"Nothing to remove from directory {name}")
    changes = {"removed": doomed}
    predicted = Change(f"{name} is set for tidy", changes)
    done = Change(f"Removed {len(doomed)} files or directories from directory {name}", changes)
    return Plan([Action(predicted, done, lambda: [remove_path(path) for path in doomed])])


def parse_size(size: Any) -> float:
    """Read `10`, `10K` or `10KiB` (powers of 1024), or `10KB` (powers of 1000)."""
    import re

    parts = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:b|([kmgtp])(ib|b)?)?", str(size).strip().lower())
    if not parts:
        raise ArgumentError(f"'size' must be a number of bytes such as 500M, not {size!r}")
    base = 1000.0 if parts[3] == "b" else 1024.0
    return float(parts[1]) * float(base ** " kmgtp".index(parts[2] or " "))


def _matches(name: str, patterns: Any) -> bool:
    import re

    try:
        return any(re.match(str(pattern), name) for pattern in as_list(patterns))
    except re.error as error:
        raise ArgumentError(f"The pattern {error.pattern!r} is malformed: {error}") from None


def _choose(word: str, *choices: str) -> str:
    if word.lower() not in choices:
        raise ArgumentError(f"'{word}' must be one of {', '.join(choices)}")
    return word.lower()
