"""`Map`: a class that takes its attributes from the inner classes that match the grains."""

from typing import Any

from saltern.dialect.keypath import traverse
from saltern.registry import Context


def map_class(ctx: Context) -> type:
    class Map:
        def __init_subclass__(cls) -> None:
            for name, value in _chosen(ctx, cls).items():
                setattr(cls, name, value)

    return Map


def _chosen(ctx: Context, cls: type) -> dict[str, Any]:
    """Later classes win, or those of later grains in `priority`. The pillar at `merge` is last."""
    priority = list(getattr(cls, "priority", ()))
    inner = [(name, each) for name, each in _public(cls).items() if isinstance(each, type)]
    chosen: dict[str, Any] = {}
    for name, each in sorted(inner, key=lambda pair: _rank(_grain(pair[1]), priority)):
        if traverse(ctx.grains, _grain(each)) == getattr(each, "__match__", name):
            chosen |= _public(each)
    if path := getattr(cls, "merge", None):
        chosen |= traverse(ctx.pillar, path) or {}
    return chosen


def _public(cls: type) -> dict[str, Any]:
    return {name: value for name, value in vars(cls).items() if not name.startswith("_")}


def _grain(cls: type) -> str:
    return getattr(cls, "__grain__", "os_family")


def _rank(grain: str, priority: list[str]) -> int:
    return priority.index(grain) if grain in priority else len(priority)
