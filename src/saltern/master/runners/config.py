"""The master's settings."""

from typing import Any

from saltern.registry import Context, runner


@runner("config.get", effect="data")
def get(ctx: Context, key: Any, default: Any = "", delimiter: str = ":") -> Any:
    """Give the value at a path in the master's config, or else `default`.

    Example: salt-run config.get file_roots:base
    """
    others = {"omit_grains": True, "omit_pillar": True, "omit_master": True}
    return ctx.call("config.get", key, default, delimiter, **others)
