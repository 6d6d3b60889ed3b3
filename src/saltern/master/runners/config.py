"""The master's settings."""

from typing import Any

import msgspec

from saltern.registry import Context, runner
from saltern.secrecy.settings import without_secrets

_FOR_SALTGUI = ("saltgui_", "state_compress_ids", "state_output", "test_providers_target")


@runner("config.get", effect="data")
def get(ctx: Context, key: Any, default: Any = "", delimiter: str = ":") -> Any:
    """Give the value at a path in the master's config, or else `default`.

    Example: salt-run config.get file_roots:base
    """
    others = {"omit_grains": True, "omit_pillar": True, "omit_master": True}
    return ctx.call("config.get", key, default, delimiter, **others)


@runner("config.values", effect="data")
def values(ctx: Context) -> dict[str, Any]:
    """Give the master's settings, with a mask for each that holds a secret.

    Keys that are neither Saltern's nor SaltGUI's are left out, since they could hold anything.

    Example: salt-run config.values
    """
    settings = msgspec.structs.asdict(ctx.config)
    shown = {k: v for k, v in settings.pop("raw").items() if str(k).startswith(_FOR_SALTGUI)}
    return without_secrets(ctx.config, msgspec.to_builtins(shown | settings, enc_hook=str))
