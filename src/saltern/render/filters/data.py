"""Filters for lists and mappings."""

import itertools
from collections import OrderedDict
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

from saltern.dialect import keypath
from saltern.errors import ArgumentError, CommandError

combinations = itertools.combinations
combinations_with_replacement = itertools.combinations_with_replacement
compress = itertools.compress
permutations = itertools.permutations
product = itertools.product
zip_longest = itertools.zip_longest
max_, min_, zip_ = max, min, zip
traverse = keypath.traverse


def is_list(value: Any) -> bool:
    return isinstance(value, list)


def is_iter(value: Any, ignore: tuple[type, ...] = (str,)) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, ignore or ())


def sequence(value: Any) -> Any:
    return value if isinstance(value, list | tuple | set | dict) else [value]


def to_bool(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower() in ("yes", "1", "true")
    if isinstance(value, int):
        return value > 0
    if hasattr(value, "_fail_with_undefined_error"):
        return False  # as in Salt, where trees rely on it for a setting that is absent
    return not isinstance(value, Hashable) and len(value) > 0


def avg(values: Any) -> float:
    if isinstance(values, str | int | float):
        return float(values)
    return float(sum(values) / len(values))


def exactly_n_true(values: Iterable[Any], amount: int = 1) -> bool:
    return sum(map(bool, values)) == amount


def exactly_one_true(values: Iterable[Any]) -> bool:
    return exactly_n_true(values)


def sorted_ignorecase(values: Iterable[str]) -> list[str]:
    return sorted(values, key=str.lower)


def substring_in_list(part: str, values: Iterable[str]) -> bool:
    return any(part in value for value in values)


def flatten(values: Any, levels: int | None = None, preserve_nulls: bool = False) -> list[Any]:
    flat = []
    for value in values:
        if not preserve_nulls and value in (None, "None", "null"):
            continue
        if is_iter(value) and (levels is None or levels >= 1):
            flat += flatten(value, None if levels is None else levels - 1, preserve_nulls)
        else:
            flat.append(value)
    return flat


# As in Salt, these keep the order of lists, and make a set of text, tuples and generators.


def unique(values: Any) -> Any:
    if isinstance(values, Hashable):
        return set(values)  # type: ignore[call-overload]
    values = list(values)
    try:
        return list(dict.fromkeys(values))
    except TypeError:  # mappings or lists among them
        return [value for index, value in enumerate(values) if value not in values[:index]]


def _are_sets(*operands: Any) -> bool:
    return all(isinstance(operand, Hashable) for operand in operands)


def union(one: Any, other: Any) -> Any:
    return set(one) | set(other) if _are_sets(one, other) else unique([*one, *other])


def intersect(one: Any, other: Any) -> Any:
    if _are_sets(one, other):
        return set(one) & set(other)
    return unique([value for value in one if value in other])


def difference(one: Any, other: Any) -> Any:
    if _are_sets(one, other):
        return set(one) - set(other)
    return unique([value for value in one if value not in other])


def symmetric_difference(one: Any, other: Any) -> Any:
    if _are_sets(one, other):
        return set(one) ^ set(other)
    return difference(one, other) + difference(other, one)


def compare_lists(old: Iterable[Any], new: Iterable[Any]) -> dict[str, list[Any]]:
    only = {
        "new": [item for item in new if item not in old],
        "old": [item for item in old if item not in new],
    }
    return {side: items for side, items in only.items() if items}


def compare_dicts(old: Any = None, new: Any = None) -> dict[Any, dict[str, Any]]:
    old, new = old or {}, new or {}
    return {
        key: {"old": old.get(key, ""), "new": new.get(key, "")}
        for key in {**old, **new}
        if key not in old or key not in new or old[key] != new[key]
    }


def to_entries(data: Any) -> list[dict[str, Any]]:
    if not isinstance(data, dict | list):
        raise ArgumentError("to_entries takes a mapping or a list")
    pairs = data.items() if isinstance(data, dict) else enumerate(data)
    return [{"key": key, "value": value} for key, value in pairs]


def from_entries(entries: Iterable[Mapping[str, Any]]) -> dict[Any, Any]:
    folded = ({name.lower(): value for name, value in entry.items()} for entry in entries)
    return {
        key: entry.get("value")
        for entry in folded
        if (key := entry.get("key") or entry.get("name"))
    }


def json_query(data: Any, expr: str) -> Any:
    try:
        import jmespath  # type: ignore[import-untyped, import-not-found, unused-ignore]
    except ImportError:
        raise CommandError("json_query needs the Python package 'jmespath'") from None
    return jmespath.search(expr, data)


def _to_bytes(data: Any, encoding: str | None = None) -> Any:
    if isinstance(data, Mapping):
        return {_to_bytes(key, encoding): _to_bytes(item, encoding) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_to_bytes(item, encoding) for item in data]
    return data.encode(encoding or "utf-8") if isinstance(data, str) else data


json_encode_dict = json_encode_list = json_decode_dict = json_decode_list = _to_bytes


def set_dict_key_value(
    data: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False
) -> Any:
    parent, last = keypath.parent_of(data, keys, delimiter, OrderedDict if ordered_dict else dict)
    parent[last] = value
    return data


def _changing(method: str, kind: type) -> Any:
    """Make the filter that calls `method` on the list or mapping at a path."""

    def change(
        data: Any, keys: str, value: Any, delimiter: str = ":", ordered_dict: bool = False
    ) -> Any:
        mapping = OrderedDict if ordered_dict else dict
        parent, last = keypath.parent_of(data, keys, delimiter, mapping)
        if parent.get(last) is None:
            parent[last] = mapping() if kind is dict else kind()
        try:
            getattr(parent[last], method)(value)
        except (AttributeError, TypeError, ValueError):
            found, given = type(parent[last]).__name__, type(value).__name__
            raise ArgumentError(f"cannot {method} the {found} at '{keys}' with a {given}") from None
        return data

    return change


update_dict_key_value = _changing("update", dict)
append_dict_key_value = _changing("append", list)
extend_dict_key_value = _changing("extend", list)
