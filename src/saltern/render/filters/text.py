"""Filters for text."""

import contextlib
import posixpath
import re
import shlex
import threading
from collections.abc import Iterable
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.cpu_limit import CpuLimit
from saltern.errors import ArgumentError

quote = shlex.quote
regex_escape = re.escape


def skip(_: object) -> str:
    return ""


def _apply(method: str, pattern: str, ignorecase: bool, multiline: bool, *args: str) -> Any:
    """Call a pattern's method under a time limit. A proxy limits its threads' patterns itself."""
    flags = (re.I if ignorecase else 0) | (re.M if multiline else 0)
    is_main = threading.current_thread() is threading.main_thread()
    with CpuLimit(f"The pattern {pattern!r:.100}") if is_main else contextlib.nullcontext():
        return getattr(re.compile(pattern, flags), method)(*args)


def _groups(match: re.Match[str] | None) -> tuple[str, ...] | None:
    return (match.groups() or (match[0],)) if match else None


def matches(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> bool:
    return bool(_apply("match", rgx, ignorecase, multiline, txt))


def regex_match(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> Any:
    return _groups(_apply("match", rgx, ignorecase, multiline, txt))


def regex_search(txt: str, rgx: str, ignorecase: bool = False, multiline: bool = False) -> Any:
    return _groups(_apply("search", rgx, ignorecase, multiline, txt))


def regex_replace(
    txt: str, rgx: str, val: str, ignorecase: bool = False, multiline: bool = False
) -> str:
    replaced: str = _apply("sub", rgx, ignorecase, multiline, val, txt)
    return replaced


def to_bytes(text: Any, encoding: str | None = None, errors: str = "strict") -> bytes:
    if isinstance(text, bytes | bytearray):
        return bytes(text)
    if not isinstance(text, str):
        raise ArgumentError(f"expected text, not {text!s:.100} ({type(text).__name__})")
    return text.encode(encoding or "utf-8", errors)


def to_num(text: Any) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return text


str_to_num = to_num


def is_hex(value: Any) -> bool:
    try:
        int(value, 16)
    except (TypeError, ValueError):
        return False
    return True


def contains_whitespace(text: str) -> bool:
    return any(char.isspace() for char in text)


def human_to_bytes(size: object, default_unit: str = "B", handle_metric: bool = False) -> int:
    """Read a size such as `1.5G`; 0 if it is not one. `handle_metric` makes `kB` 1000."""
    text = str(size).strip().lower()
    text += "" if text[-1:].isalpha() else default_unit.lower()
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*(?:b|([kmgtpezy])(b|ib)?)", text)
    if not match:
        return 0
    number, prefix, suffix = match.groups()
    step = 1000 if handle_metric and suffix == "b" else 1024
    return int(to_num(number) * step ** " kmgtpezy".index(prefix or " "))


def check_whitelist_blacklist(value: str, whitelist: Any = None, blacklist: Any = None) -> bool:
    return not _is_listed(value, blacklist) and (not whitelist or _is_listed(value, whitelist))


def _is_listed(value: str, patterns: str | Iterable[str] | None) -> bool:
    """Each pattern is tried as a glob and as a regular expression."""
    for pattern in [patterns] if isinstance(patterns, str) else patterns or ():
        try:
            if fnmatchcase(value, pattern) or _apply("fullmatch", pattern, False, False, value):
                return True
        except re.error:
            continue
    return False


def to_snake_case(text: str) -> str:
    def starts_word(index: int) -> bool:
        beside_lower = text[index - 1].islower() or text[index + 1 : index + 2].islower()
        return index > 0 and text[index].isupper() and beside_lower

    return "".join("_" * starts_word(index) + char.lower() for index, char in enumerate(text))


def to_camelcase(text: str, uppercamel: bool = False) -> str:
    first, *rest = text.split("_")
    return (first.capitalize() if uppercamel else first) + "".join(map(str.capitalize, rest))


def path_join(*parts: str, use_posixpath: bool = False) -> str:
    """Join paths. Unlike Python's join, a later absolute path does not discard the earlier."""
    first, *rest = map(posixpath.normpath, parts)
    return posixpath.normpath(posixpath.join(first, *(part.lstrip("/") for part in rest)))


def mysql_to_dict(lines: Iterable[str], key: str) -> dict[Any, dict[str, Any]]:
    """Read the table that the mysql client prints, by the column `key`."""
    table = [
        [cell.strip() for cell in line.split("|")[1:-1]]
        for line in lines
        if line and not line.startswith("+")
    ]
    rows = (dict(zip(table[0], map(to_num, cells), strict=False)) for cells in table[1:])
    return {row[key]: row for row in rows}


def strftime(date: Any = None, format: str = "%Y-%m-%d") -> str:
    return _to_datetime(date).strftime(format)


date_format = strftime


def _to_datetime(date: Any) -> datetime:
    if date is None or date == "now":
        return datetime.now()
    if isinstance(date, datetime):
        return date
    if isinstance(seconds := to_num(str(date)), int | float):
        return datetime.fromtimestamp(seconds)
    from dateutil.parser import parse

    return parse(str(date))
