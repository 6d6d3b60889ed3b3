"""Plain data and text: `salt.utils.data`, `dictupdate` and `stringutils`."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum
from typing import Any

from saltern.compat.dunders import unwrap
from saltern.dialect import merging

DEFAULT_TARGET_DELIM = ":"


class _Constant(Enum):
    NOT_SET = "NOT_SET"  # an enum's member is still itself after a deep copy

    def __bool__(self) -> bool:
        return False


NOT_SET = _Constant.NOT_SET


def update(dest: Any, upd: Any, recursive_update: bool = True, merge_lists: bool = False) -> Any:
    if not isinstance(dest, Mapping) or not isinstance(upd, Mapping):
        raise TypeError("Only a mapping can be updated, and only with another")
    target = unwrap(dest)
    if recursive_update:
        return merging.update(target, unwrap(upd), merge_lists)
    target.update(upd)
    return target


def merge(
    obj_a: Any, obj_b: Any, strategy: str = "smart", renderer: str = "", merge_lists: bool = False
) -> dict[Any, Any]:
    return merging.merge(unwrap(obj_a), unwrap(obj_b), strategy, merge_lists)


def merge_recurse(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> dict[Any, Any]:
    return merge(obj_a, obj_b, "recurse", merge_lists=merge_lists)


def merge_overwrite(obj_a: Any, obj_b: Any, merge_lists: bool = False) -> dict[Any, Any]:
    return merge(obj_a, obj_b, "overwrite", merge_lists=merge_lists)


def merge_list(obj_a: Any, obj_b: Any) -> dict[Any, Any]:
    return merge(obj_a, obj_b, "list")


def decode(
    data: Any,
    encoding: str | None = None,
    errors: str = "strict",
    keep: bool = False,
    **options: Any,
) -> Any:
    """Turn all bytes into text. With `keep`, bytes that are not text stay as they are."""

    def convert(value: Any) -> Any:
        try:
            return to_str(value, encoding, errors) if isinstance(value, bytes) else value
        except UnicodeDecodeError:
            if keep:
                return value
            raise

    return _convert_leaves(data, convert, bool(options.get("preserve_tuples")))


def encode(data: Any, encoding: str | None = None, errors: str = "strict", **options: Any) -> Any:
    def convert(value: Any) -> Any:
        return value.encode(encoding or "utf-8", errors) if isinstance(value, str) else value

    return _convert_leaves(data, convert, bool(options.get("preserve_tuples")))


def _convert_leaves(data: Any, convert: Callable[[Any], Any], keep_tuples: bool) -> Any:
    def walk(value: Any) -> Any:
        if isinstance(value, Mapping):
            return {convert(key): walk(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return (tuple if keep_tuples and isinstance(value, tuple) else list)(map(walk, value))
        return convert(value)

    return walk(data)


def stringify(data: Iterable[Any]) -> list[str]:
    return [str(item) for item in data]


def is_true(value: Any = None) -> bool:
    try:
        return float(value) > 0
    except (TypeError, ValueError):
        return value.lower() == "true" if isinstance(value, str) else bool(value)


def is_dictlist(data: Any) -> bool:
    return isinstance(data, list) and all(isinstance(i, dict) and len(i) == 1 for i in data)


def repack_dictlist(data: Any, strict: bool = False, recurse: bool = False) -> dict[Any, Any]:
    """Turn `[a, {b: 1}]` into `{a: None, b: 1}`. Anything of another shape gives `{}`."""
    if isinstance(data, str):
        from saltern.dialect.yaml import load_yaml

        data = load_yaml(data)
    if not isinstance(data, list):
        return {}
    items = [{item: None} if isinstance(item, str | int | float) else item for item in data]
    if not is_dictlist(items):
        return {}
    packed = {key: value for item in items for key, value in item.items()}
    nested = [key for key, value in packed.items() if is_dictlist(value)]
    if recurse:
        return packed | {key: repack_dictlist(packed[key], recurse=True) for key in nested}
    return {} if strict and nested else packed


def subdict_match(
    data: Any, expr: str, delimiter: str = ":", regex_match: bool = False, exact_match: bool = False
) -> bool:
    from saltern.targeting.expression import Facts, parse_target

    kind = "pillar_pcre" if regex_match else "pillar_exact" if exact_match else "pillar"
    return parse_target(expr, kind, delimiter=delimiter).matches(Facts("", {}, unwrap(data), {}))


def to_str(s: Any, encoding: str | None = None, errors: str = "strict") -> str:
    if isinstance(s, bytes | bytearray):
        return s.decode(encoding or "utf-8", errors)
    if not isinstance(s, str):
        raise TypeError(f"expected text or bytes, not {type(s).__name__}")
    return s


def to_none(text: Any) -> Any:
    return text or None


def is_quoted(value: Any) -> str:
    """The quote mark around a text, or ""."""
    has_twins = isinstance(value, str) and len(value) > 1 and value[0] == value[-1]
    return str(value[0]) if has_twins and value[0] in "'\"" else ""


def dequote(value: Any) -> Any:
    return value[1:-1] if is_quoted(value) else value


def expr_match(line: str, expr: str) -> bool:
    from saltern.render.filters.text import check_whitelist_blacklist

    return check_whitelist_blacklist(line, [expr])


def list_to_dict(config: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """A beacon's config as one mapping."""
    return {key: value for item in config for key, value in item.items()}


def split(orig: str, sep: str | None = None) -> Iterator[str]:
    """As `str.split` with a regular expression, but with no empty text at either end."""
    parts = re.split(sep or r"\s+", orig)
    last = len(parts) - 1
    return (part for number, part in enumerate(parts) if part or 0 < number < last)
