"""Merging of nested data, by Salt's strategies."""

from collections.abc import Mapping, MutableMapping
from typing import Any, TypeVar

from saltern.errors import ArgumentError

T = TypeVar("T")
M = TypeVar("M", bound=MutableMapping[Any, Any])

STRATEGIES = ("smart", "recurse", "list", "overwrite", "none")
_SCALARS = frozenset({str, int, float, bool, bytes, type(None)})


def copy_data(value: T) -> T:
    """Copy plain data to any depth. Objects of other types are shared."""
    copied: Any = value
    if isinstance(value, dict):
        copied = value.copy()
        for key, item in value.items():
            if type(item) not in _SCALARS:
                copied[key] = copy_data(item)
    elif isinstance(value, list):
        copied = [item if type(item) in _SCALARS else copy_data(item) for item in value]
    elif type(value) is tuple:
        copied = tuple(map(copy_data, copied))
    elif isinstance(value, set):
        copied = value.copy()
    return copied  # type: ignore[no-any-return]


def update(dest: M, other: Mapping[Any, Any], merge_lists: bool = False) -> M:
    """Lay `other` over `dest`, in place and at every depth. `dest` then shares parts with it."""
    for key, new in list(other.items()):
        old = dest.get(key)
        if type(old) in _SCALARS:
            dest[key] = new
        elif isinstance(old, MutableMapping) and isinstance(new, Mapping):
            update(old, new, merge_lists)
        elif merge_lists and isinstance(old, list) and isinstance(new, list):
            dest[key] = copy_data(old) + [item for item in new if item not in old]
        else:
            dest[key] = new
    return dest


def merge(
    base: Mapping[Any, Any],
    other: Mapping[Any, Any],
    strategy: str = "recurse",
    merge_lists: bool = False,
) -> dict[Any, Any]:
    """Return `other` laid over `base`, as new data that shares nothing with either."""
    if strategy not in STRATEGIES:
        known = ", ".join(STRATEGIES)
        raise ArgumentError(f"The merging strategy '{strategy}' is not one of {known}")
    merged = copy_data(base if isinstance(base, dict) else dict(base))
    additions = copy_data(dict(other))
    if strategy == "list":
        return {
            key: [value, additions[key]] if key in additions else value
            for key, value in merged.items()
        }
    if strategy == "overwrite":
        return merged | additions
    # Salt's "none" recurses too; only pillar takes it to mean "do not merge".
    return update(merged, additions, merge_lists and strategy != "none")


def expect_mapping(value: Any, name: str) -> Any:
    """Check an argument that a user gave to be merged."""
    if not isinstance(value, Mapping):
        raise ArgumentError(f"'{name}' must be a mapping to be merged, not {value!s:.100}")
    return value
