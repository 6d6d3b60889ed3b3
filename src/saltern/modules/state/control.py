"""Seeing whether states are running, and switching them off and on."""

from typing import Any

from saltern.engine.calling import disabled_patterns
from saltern.engine.lock import HostLock
from saltern.registry import Context, execution
from saltern.registry.types import Names


@execution("state.running", effect="reads", on="minion")
def running(ctx: Context, concurrent: bool = False) -> list[str]:
    """Describe the state run that would keep another from starting; empty if there is none.

    Example: salt '*' state.running
    """
    holder = None if concurrent else ctx.shared(HostLock).holder()
    return [holder] if holder else []


@execution("state.disable", effect="writes", on="minion")
def disable(ctx: Context, states: Names) -> dict[str, Any]:
    """Keep "highstate", named SLS or state functions from running on this minion.

    Example: salt 'db*' state.disable highstate
    """
    return _switch(ctx, states, "disabled")


@execution("state.enable", effect="writes", on="minion")
def enable(ctx: Context, states: Names) -> dict[str, Any]:
    """Undo `state.disable`.

    Example: salt 'db*' state.enable highstate
    """
    return _switch(ctx, states, "enabled")


@execution("state.list_disabled", effect="reads", on="minion")
def list_disabled(ctx: Context) -> list[str]:
    """List what `state.disable` has switched off.

    Example: salt '*' state.list_disabled
    """
    return disabled_patterns(ctx)


def _switch(ctx: Context, states: Names, position: str) -> dict[str, Any]:
    lines = []
    for name in states:
        if (name in disabled_patterns(ctx)) == (position == "disabled"):
            lines.append(f"Info: {name} state already {position}.")
            continue
        if position == "disabled":
            ctx.call_internal("grains.append", "state_runs_disabled", name, convert=True)
        else:
            ctx.call_internal("grains.remove", "state_runs_disabled", name)
        lines.append(f"Info: {name} state {position}.")
    return {"res": True, "msg": "\n".join(lines)}
