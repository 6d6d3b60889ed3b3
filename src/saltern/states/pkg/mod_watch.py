"""pkg.mod_watch."""

from typing import Any

from saltern.errors import StateError
from saltern.modules.pkg.interface import Options
from saltern.registry import Plan, ReadContext, state
from saltern.states.pkg.installed import installed
from saltern.states.pkg.latest import latest
from saltern.states.pkg.removed import purged, removed


@state("pkg.mod_watch")
def mod_watch(
    ctx: ReadContext,
    name: str,
    sfun: str,
    *,
    version: Any = None,
    pkgs: Any = None,
    sources: Any = None,
    allow_updates: bool = False,
    hold: bool | None = None,
    options: Options,
    **others: Any,
) -> Plan:
    """Check the packages again when a watched state has changed.

    Example:
        nginx:
          pkg.latest:
            - watch:
              - pkgrepo: nginx-repo
    """
    if sfun == "installed":
        return installed(
            ctx,
            name,
            version,
            pkgs,
            sources,
            allow_updates=allow_updates,
            hold=hold,
            options=options,
        )
    if sfun == "latest":
        return latest(ctx, name, pkgs, options=options)
    if sfun in ("removed", "purged"):
        return (removed if sfun == "removed" else purged)(ctx, name, version, pkgs, options=options)
    raise StateError(f"pkg.{sfun} does not work with the watch requisite")
