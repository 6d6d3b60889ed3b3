"""pkg.mod_watch."""

from typing import Any

from saltern.errors import StateError
from saltern.registry import Context, state
from saltern.registry.legacy import Plan


@state("pkg.mod_watch")
def mod_watch(ctx: Context, name: str, sfun: str, **others: Any) -> Plan:
    """Check the packages again when a watched state has changed.

    Example:
        nginx:
          pkg.latest:
            - watch:
              - pkgrepo: nginx-repo
    """
    if sfun not in ("installed", "latest", "removed", "purged"):
        raise StateError(f"pkg.{sfun} does not work with the watch requisite")
    function = ctx.function(f"pkg.{sfun}", "states")
    arguments = {key: value for key, value in others.items() if function.accepts(key)}
    plan: Plan = function.call(ctx, [name], arguments)
    return plan
