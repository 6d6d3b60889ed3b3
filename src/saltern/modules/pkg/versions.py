"""Ordering versions as dpkg and rpm do, and testing them against what a state asks for."""

import re
from collections.abc import Callable
from fnmatch import fnmatchcase
from itertools import zip_longest
from typing import Any

from saltern.errors import ArgumentError

Compare = Callable[[str, str], int]  # -1, 0 or 1

_VERDICTS = {
    "=": (0,),
    "==": (0,),
    "!=": (-1, 1),
    "<": (-1,),
    "<=": (-1, 0),
    ">": (1,),
    ">=": (0, 1),
}
_CONDITION = r"\s*([<>=!]=|[<>=])?\s*([A-Za-z0-9*][A-Za-z0-9.+~^:_*?-]*)\s*"


def compare_debian(one: str, other: str) -> int:
    for mine, theirs in zip(_split(one), _split(other), strict=True):
        pieces = (re.findall(r"([^0-9]*)([0-9]*)", part) for part in (mine, theirs))
        for left, right in zip_longest(*pieces, fillvalue=("", "")):
            if order := _order(_debian_key(*left), _debian_key(*right)):
                return order
    return 0


def _debian_key(text: str, digits: str) -> tuple[list[int], int]:
    """A tilde sorts before the end of the text, then come letters, then everything else."""
    weights = [-1 if c == "~" else ord(c) if c.isalpha() else ord(c) + 256 for c in text]
    return [*weights, 0], int(digits or 0)


def compare_rpm(one: str, other: str) -> int:
    """A version without a release equals each of its releases."""
    mine, theirs = _split(one), _split(other)
    parts = 3 if mine[2] and theirs[2] else 2
    return _order(*([_rpm_key(part) for part in version[:parts]] for version in (mine, theirs)))


def _rpm_key(part: str) -> list[tuple[int, Any]]:
    """A tilde sorts before the end, then come a caret, words and numbers."""
    tokens = re.findall(r"[~^]|[A-Za-z]+|[0-9]+", part)
    ranks = {"~": 0, "^": 2}
    return [*((4, int(t)) if t.isdigit() else (ranks.get(t, 3), t) for t in tokens), (1, "")]


def _split(version: str) -> tuple[str, str, str]:
    """The epoch, the upstream version and the release."""
    epoch, rest = version.split(":", 1) if ":" in version else ("0", version)
    upstream, release = rest.rsplit("-", 1) if "-" in rest else (rest, "")
    return epoch, upstream, release


def _order(one: Any, other: Any) -> int:
    return int(one > other) - int(one < other)


def without_epoch(version: str) -> str:
    return version.split(":", 1)[-1]


def parse_conditions(text: str) -> list[tuple[str, str]]:
    """Read `1.2`, `1.*` or `>=1.2,<2` as pairs of an operator and a version."""
    conditions = []
    for part in text.split(","):
        found = re.fullmatch(_CONDITION, part)
        if not found:
            raise ArgumentError(f"{text!r} is not a version, such as 1.2-3, 1.* or >=1.2,<2")
        conditions.append((found[1] or "=", found[2]))
    return conditions


def satisfies(
    version: str,
    wanted: str,
    compare: Compare,
    ignore_epoch: bool | None = None,
    allow_updates: bool = False,
) -> bool:
    """Unless `ignore_epoch` says, an epoch counts if `wanted` has one or asks for an order."""
    conditions = parse_conditions(wanted)
    for operator, bound in conditions:
        is_equality = operator in ("=", "==")
        if is_equality and allow_updates and len(conditions) == 1:
            operator = ">="
        has_no_say = operator[0] not in "<>" and ":" not in bound
        mine = version
        if has_no_say if ignore_epoch is None else ignore_epoch:
            mine, bound = without_epoch(version), without_epoch(bound)
        fits_pattern = is_equality and fnmatchcase(mine, bound)
        if not fits_pattern and compare(mine, bound) not in _VERDICTS[operator]:
            return False
    return True
