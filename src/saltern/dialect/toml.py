"""Writing TOML, which the standard library only reads."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import date, time
from typing import Any


def dump_toml(data: Mapping[str, Any]) -> str:
    """Write a document. TOML has no null, so a key whose value is None is left out."""
    return "\n".join(_sections(data, "", ""))


def _sections(table: Mapping[str, Any], header: str, prefix: str) -> Iterator[str]:
    nested = {key: value for key, value in table.items() if _holds_tables(value)}
    own = "".join(f"{pair}\n" for pair in _pairs(table, skip=nested))
    if own or header.startswith("[[") or (header and not nested):
        yield header + own
    for key, value in nested.items():
        name = prefix + _key(key)
        if isinstance(value, Mapping):
            yield from _sections(value, f"[{name}]\n", f"{name}.")
        else:
            for item in value:
                yield from _sections(item, f"[[{name}]]\n", f"{name}.")


def _holds_tables(value: Any) -> bool:
    items = value if isinstance(value, list) and value else [value]
    return all(isinstance(item, Mapping) for item in items)


def _pairs(table: Mapping[str, Any], skip: Mapping[str, Any]) -> list[str]:
    return [
        f"{_key(key)} = {_value(value)}"
        for key, value in table.items()
        if value is not None and key not in skip
    ]


def _key(key: object) -> str:
    return str(key) if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)) else _value(str(key))


def _value(value: Any) -> str:
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    if isinstance(value, int | float):
        return repr(value)
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, list | tuple):
        return "[" + "".join(f" {_value(item)}," for item in value) + "]"
    if isinstance(value, Mapping):
        return "{ " + ", ".join(_pairs(value, skip={})) + " }"
    raise TypeError(f"it has no form for {type(value).__name__}")
