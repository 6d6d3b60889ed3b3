"""Merging of nested data, by Salt's strategies."""

from collections.abc import Mapping
from typing import Any


def merge(
    base: Mapping[Any, Any],
    other: Mapping[Any, Any],
    strategy: str = "recurse",
    merge_lists: bool = False,
) -> dict[Any, Any]:
    """Return `other` laid over `base`. Neither is changed."""
    merged = dict(base)
    for key, value in other.items():
        both = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = merge(merged[key], value, strategy, merge_lists) if both else value
    return merged
