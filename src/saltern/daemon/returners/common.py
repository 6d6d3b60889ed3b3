"""What the built-in returners share."""

import json
from typing import Any

from saltern.errors import PillarError
from saltern.registry import Context

Records = list[dict[str, Any]]  # one result, or a batch of events


def option(ctx: Context, returner: str, name: str, default: Any = None) -> Any:
    """`returner.name`, or `name` in a mapping `returner`: in the config, grains or pillar."""
    for source in ("opts", "grains", "pillar"):
        try:
            settings = getattr(ctx, source)
        except PillarError:  # a result that reports broken pillar must still be returned
            break
        group = settings.get(returner)
        nested = group.get(name) if isinstance(group, dict) else None
        if (value := settings.get(f"{returner}.{name}", nested)) is not None:
            return value
    return default


def as_json(value: Any) -> str:
    return json.dumps(_plain(value), default=str)


def _plain(value: Any) -> Any:
    """JSON has neither bytes, nor keys other than text."""
    if isinstance(value, dict):
        return {str(_plain(key)): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
