"""The wheel function that tells which minions are there."""

from saltern.master.runners.manage import present
from saltern.registry import Context, runner


@runner("minions.connected", effect="reads")
def connected(ctx: Context) -> list[str]:
    """List the minions that are connected.

    Example: salt-run minions.connected
    """
    return present(ctx)
