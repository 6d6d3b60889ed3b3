"""Renewing what a minion keeps between jobs."""

from typing import Any

from saltern.config import MinionConfig
from saltern.errors import ConfigError
from saltern.messages.local import RefreshPillar
from saltern.registry import Context, execution


@execution("saltutil.refresh_pillar", "saltutil.pillar_refresh", effect="writes", on="minion")
def refresh_pillar(
    ctx: Context, wait: bool = False, timeout: float = 30, clean_cache: bool = True
) -> bool:
    """Fetch pillar and keep it for later jobs. Fails, keeping the last good one, if it is broken.

    It always waits, so Salt's `wait`, `timeout` and `clean_cache` change nothing.

    Example: salt '*' saltutil.refresh_pillar
    """
    if isinstance(ctx.config, MinionConfig) and not ctx.config.is_masterless:
        ctx.node.ask(RefreshPillar())
    vars(ctx).pop("pillar", None)
    return True


@execution("saltutil.refresh_beacons", effect="writes", on="minion")
def refresh_beacons(ctx: Context) -> bool:
    """Take up the beacons that the config files and pillar have now.

    Example: salt '*' saltutil.refresh_beacons
    """
    from saltern.config.files import ConfigFiles
    from saltern.messages.beacons import ChangeBeacons

    configured = ConfigFiles(ctx.config.conf_file, "minion.d/*.conf").values.get("beacons") or {}
    if not isinstance(configured, dict):
        raise ConfigError("beacons: it must be a mapping from names to settings")
    ctx.node.ask(ChangeBeacons(configured))
    return refresh_pillar(ctx)


@execution("saltutil.refresh_grains", effect="writes", on="minion")
def refresh_grains(ctx: Context, refresh_pillar: bool = True, **others: Any) -> bool:
    """Collect grains again and tell the master, then fetch the pillar that they lead to.

    Example: salt '*' saltutil.refresh_grains
    """
    ctx.grains = ctx.node.grains(ctx, refresh=True)
    if refresh_pillar:
        ctx.call("saltutil.refresh_pillar")
    return True
