"""Reaching into nested data by a path such as `users:alice:uid`."""

from collections.abc import MutableMapping
from typing import Any

from saltern.dialect.arguments import parse_value

_MISSING: Any = object()


def traverse(data: Any, key: Any, default: Any = None, delimiter: str = ":") -> Any:
    """Follow a path, given as text or as a list of keys, through mappings and lists."""
    if isinstance(key, str):
        key = key.split(delimiter)
    for part in key if isinstance(key, list | tuple) else [key]:
        data = _in_list(data, part) if isinstance(data, list) else _in_mapping(data, part)
        if data is _MISSING:
            return default
    return data


def _in_mapping(data: Any, part: Any) -> Any:
    try:
        try:
            return data[part]
        except KeyError:
            return data[parse_value(part)]  # "80" finds the key 80
    except (LookupError, TypeError):
        return _MISSING


def _in_list(items: list[Any], part: Any) -> Any:
    """Prefer a key of a mapping in the list to a position."""
    try:
        part = int(part)
    except (ValueError, TypeError):
        if isinstance(part, dict | list):
            return _MISSING
    for item in items:
        if isinstance(item, dict) and part in item:
            return item[part]
    if isinstance(part, int) and -len(items) <= part < len(items):
        return items[part]
    return _MISSING


def parent_of(
    data: MutableMapping[Any, Any], key: str, delimiter: str = ":", new: type[Any] = dict
) -> tuple[MutableMapping[Any, Any], str]:
    """Return the mapping where a path ends, and the last key. Mappings are made on the way."""
    *parents, last = key.split(delimiter)
    for part in parents:
        if not isinstance(data.get(part), dict):
            data[part] = new()
        data = data[part]
    return data, last


def set_path(data: MutableMapping[Any, Any], key: str, value: Any, delimiter: str = ":") -> None:
    """Store `value` at a path, replacing whatever on the way is not a mapping."""
    parent, last = parent_of(data, key, delimiter)
    parent[last] = value
