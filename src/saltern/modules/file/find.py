"""file.find."""

import os
import re
import stat
import time
from collections.abc import Callable, Iterator
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.accounts import gid_of, group_name, uid_of, user_name
from saltern.host.files import file_digest, look_at, remove_path
from saltern.registry import Context, execution

Test = Callable[[str, os.stat_result], object]

_SIZE_UNITS = {"": 1, "b": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_TIME_UNITS = {"w": 604_800, "d": 86_400, "": 86_400, "h": 3600, "m": 60, "s": 1}
_NUMBER = r"\d+(?:\.\d*)?"


@execution("file.find", effect="writes", unsupported=("exec",))
def find(
    ctx: Context,
    path: str,
    *actions: str,
    mindepth: int = 0,
    maxdepth: int | None = None,
    print_: str | None = None,
    delete: str | None = None,
    test: bool = False,
    **criteria: Any,
) -> list[Any]:
    """List what is at or below a path (or a glob) and meets all criteria.

    Criteria: `name`, `iname` (globs), `regex`, `iregex`, `type` (letters of "bcdflps"), `owner`,
    `group`, `size` (`+10m` is at least, `-10m` at most), `mtime` (`1d12h` is older, `-1d` newer)
    and `grep`. `print` picks columns from path, name, size, type, mode, mtime, user, group and md5.
    `delete` removes the matches of the given types ("a" for all), unless `test` is set.

    Example: salt '*' file.find /var/log name='*.gz' mtime=30d print=path,size
    """
    from glob import glob

    tests = [_test(key, str(value)) for key, value in criteria.items()]
    if delete := "f" if "delete" in actions else delete:
        tests.append(_type("bcdflps" if "a" in delete else delete))
    columns = (print_ or "path").replace(",", " ").split()
    if unknown := set(columns) - _COLUMNS.keys():
        raise ArgumentError(f"file.find cannot print '{min(unknown)}'")
    rows = []
    for top in glob(os.path.expanduser(path)):
        for each in _descend(top, 0, mindepth, maxdepth):
            found = look_at(each) or look_at(each, follow_symlinks=False)
            if found and all(passes(each, found) for passes in tests):
                row = [_COLUMNS[column](each, found) for column in columns]
                rows.append(row if len(row) > 1 else row[0])
                if delete and not test:
                    remove_path(each)
    return sorted(rows, key=_order)


def _descend(path: str, depth: int, mindepth: int, maxdepth: int | None) -> Iterator[str]:
    if depth >= mindepth:
        yield path
    if depth != maxdepth and os.path.isdir(path) and not (depth and os.path.islink(path)):
        try:
            names = os.listdir(path)
        except (PermissionError, FileNotFoundError):
            return
        for name in names:
            yield from _descend(os.path.join(path, name), depth + 1, mindepth, maxdepth)


def _order(row: Any) -> list[tuple[bool, Any]]:
    """An owner without a name is a number among texts."""
    return [(isinstance(cell, str), cell) for cell in (row if isinstance(row, list) else [row])]


def _test(key: str, value: str) -> Test:
    if key not in _TESTS:
        raise ArgumentError(f"file.find has no option '{key}'")
    try:
        return _TESTS[key](value)
    except re.error as error:
        raise ArgumentError(f"The '{key}' pattern is malformed: {error}") from None


def _named(pattern: str, flags: int = 0) -> Test:
    regex = re.compile(pattern, flags)
    return lambda path, _: regex.match(os.path.basename(path))


def _globbed(pattern: str, flags: int = 0) -> Test:
    from fnmatch import translate

    return _named(translate(pattern), flags)


def _type_letter(found: os.stat_result) -> str:
    return stat.filemode(found.st_mode)[0].replace("-", "f")


def _type(letters: str) -> Test:
    if set(letters) - set("bcdflps, "):
        raise ArgumentError(f"'{letters}' must be made of the type letters b, c, d, f, l, p and s")
    return lambda _, found: _type_letter(found) in letters


def _owned(names: str, number_of: Callable[[str], int], field: str) -> Test:
    numbers = {number_of(name) for name in names.replace(",", " ").split()}
    return lambda _, found: getattr(found, field) in numbers


def _size(text: str) -> Test:
    parts = re.fullmatch(rf"([+-]?)({_NUMBER}) *([bkmgt]?)", text.strip().lower())
    if not parts:
        raise ArgumentError(f"'size' must be like +10m, not '{text}'")
    unit = _SIZE_UNITS[parts[3]]
    size = float(parts[2]) * unit
    low, high = {"+": (size, float("inf")), "-": (0, size), "": (size, size + unit - 1)}[parts[1]]
    return lambda _, found: low <= found.st_size <= high


def _age(text: str) -> Test:
    compact = text.replace(" ", "").lower()
    if not re.fullmatch(rf"[+-]?({_NUMBER}[wdhms])*({_NUMBER})?", compact) or not compact:
        raise ArgumentError(f"'mtime' must be like 1w3d6h, not '{text}'")
    spans = re.findall(rf"({_NUMBER})([wdhms]?)", compact)
    limit = time.time() - sum(float(number) * _TIME_UNITS[unit] for number, unit in spans)
    return lambda _, found: (found.st_mtime >= limit) == compact.startswith("-")


def _containing(pattern: str) -> Test:
    regex = re.compile(pattern)

    def contains(path: str, found: os.stat_result) -> bool:
        if not stat.S_ISREG(found.st_mode):
            return False
        with open(path, encoding="utf-8", errors="replace") as file:
            return any(map(regex.search, file))

    return contains


_TESTS: dict[str, Callable[[str], Test]] = {
    "name": _globbed,
    "iname": lambda pattern: _globbed(pattern, re.IGNORECASE),
    "regex": _named,
    "iregex": lambda pattern: _named(pattern, re.IGNORECASE),
    "type": _type,
    "owner": lambda names: _owned(names, uid_of, "st_uid"),
    "group": lambda names: _owned(names, gid_of, "st_gid"),
    "size": _size,
    "mtime": _age,
    "grep": _containing,
}
_COLUMNS: dict[str, Test] = {
    "path": lambda path, _: path,
    "name": lambda path, _: os.path.basename(path),
    "size": lambda _, found: found.st_size,
    "type": lambda _, found: _type_letter(found),
    "mode": lambda _, found: found.st_mode & 0o777,
    "mtime": lambda _, found: int(found.st_mtime),
    "user": lambda _, found: user_name(found.st_uid),
    "group": lambda _, found: group_name(found.st_gid),
    "md5": lambda path, found: file_digest(path, "md5") if stat.S_ISREG(found.st_mode) else "",
}
