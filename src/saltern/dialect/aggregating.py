"""Values that `yamlex` marks with `!aggregate`, and how they merge."""

from typing import Any

from saltern.dialect.ordering import AsWritten


class AggregatedMap(AsWritten):
    __slots__ = ()


class AggregatedList(list[Any]):
    __slots__ = ()


def mark(value: Any) -> AggregatedMap | AggregatedList:
    if isinstance(value, dict):
        return AggregatedMap(value)
    return AggregatedList(value if isinstance(value, list) else [] if value is None else [value])


def aggregate(old: Any, new: Any) -> Any:
    """Two marked values are joined. Otherwise the new one stands, with its marked parts joined."""
    if isinstance(old, dict) and isinstance(new, dict):
        joined = {key: aggregate(old.get(key), item) for key, item in new.items()}
        both = isinstance(old, AggregatedMap) and isinstance(new, AggregatedMap)
        return type(new)(old | joined if both else joined)
    if isinstance(old, AggregatedList) and isinstance(new, AggregatedList):
        return AggregatedList([*old, *(item for item in new if item not in old)])
    return new


def copy_marked(value: Any) -> Any:
    """As `copy_data`, which drops the marks."""
    if isinstance(value, dict):
        kind = type(value) if isinstance(value, AsWritten) else dict
        return kind({key: copy_marked(item) for key, item in value.items()})
    return type(value)(map(copy_marked, value)) if isinstance(value, list) else value


def merge_aggregating(dest: dict[Any, Any], other: dict[Any, Any]) -> dict[Any, Any]:
    """Lay a copy of `other` over `dest`, in place."""
    dest.update({key: aggregate(dest.get(key), item) for key, item in copy_marked(other).items()})
    return dest
