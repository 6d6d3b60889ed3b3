"""Ordering versions as each package manager does, and testing them against conditions."""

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
_APK_SUFFIXES = {
    "alpha": -4,
    "beta": -3,
    "pre": -2,
    "rc": -1,
    "cvs": 1,
    "svn": 2,
    "git": 3,
    "hg": 4,
    "p": 5,
}
_CONDITION = r"\s*([<>=!]=|[<>=])?\s*([A-Za-z0-9*][A-Za-z0-9.+~^:_*?-]*(?:,\d+)?)\s*"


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


def compare_pacman(one: str, other: str) -> int:
    mine, theirs = _split(one), _split(other)
    parts = 3 if mine[2] and theirs[2] else 2
    return _order(*([_pacman_key(part) for part in version[:parts]] for version in (mine, theirs)))


def _pacman_key(part: str) -> list[tuple[int, int, Any]]:
    """More separators sort later. Without any, a word sorts before the end: 1.0rc1 < 1.0."""
    tokens = re.findall(r"([^A-Za-z0-9]*)([A-Za-z]+|[0-9]+)", part)
    keys = ((len(gap), 2, int(t)) if t.isdigit() else (len(gap), 0, t) for gap, t in tokens)
    return [*keys, (0, 1, "")]


def compare_apk(one: str, other: str) -> int:
    return _order(_apk_key(one), _apk_key(other))


def _apk_key(version: str) -> list[tuple[Any, ...]]:
    """From oldest to newest: 1_rc1, 1, 1-r1, 1~hash, 1_p1, 1a, 1.1."""
    key: list[tuple[Any, ...]] = []
    for token in re.findall(r"-r\d+|~[0-9a-f]+|_[a-z]+|\.?\d+|[a-z]", version):
        if token[0] == "-":
            key.append((2, int(token[2:])))
        elif token[0] == "~":
            key.append((3, token))
        elif token[0] == "_":
            rank = _APK_SUFFIXES.get(token[1:], 0)
            key.append((0 if rank < 0 else 5, rank))
        elif token[0] == ".":  # with a leading zero, it is compared as a fraction
            key.append((7, 0, token) if token[1] == "0" else (7, 1, int(token[1:])))
        else:
            key.append((4, int(token)) if token.isdigit() else (6, token))
    return [*key, (1,)]


def compare_freebsd(one: str, other: str) -> int:
    """A version is VERSION_REVISION,EPOCH. Missing components count as zero."""
    (epoch, mine, revision), (their_epoch, theirs, their_revision) = map(_split_port, (one, other))
    if epoch != their_epoch:
        return _order(epoch, their_epoch)
    for blocks in zip_longest(mine.split("+"), theirs.split("+"), fillvalue=""):
        for left, right in zip_longest(*map(_port_components, blocks), fillvalue=(0, 0, 0)):
            if left != right:
                return _order(left, right)
    return _order(revision, their_revision)


def _split_port(version: str) -> tuple[int, str, int]:
    found = re.fullmatch(r"(.*?)(?:_(\d+))?(?:,(\d+))?", version.lower(), re.DOTALL)
    assert found  # every part is optional
    return int(found[3] or 0), found[1], int(found[2] or 0)


def _port_components(text: str) -> list[tuple[int, int, int]]:
    """Each is a number, a letter and a patch level. A stage such as `rc` starts a new one."""
    text = re.sub(r"(?<=\d)(?=(?:pl|snap|alpha|beta|pre|rc)(?![a-z]))", ".", text)
    return [
        (int(number or -1), 0 if word in ("", "pl") else ord(word[0]), int(level or -bool(word)))
        for number, word, level in re.findall(r"(?=[0-9a-z])(\d*)([a-z]*)(\d*)", text)
    ]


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
    for part in re.split(r",(?!\d+\s*(?:,|$))", text):  # FreeBSD writes an epoch as `1.2,1`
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
