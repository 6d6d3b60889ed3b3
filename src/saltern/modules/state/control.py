"""Seeing whether states are running, and switching them off and on."""

from typing import Any

from saltern.engine.calling import disabled_patterns
from saltern.engine.lock import HostLock
from saltern.engine.session import split_names
from saltern.registry import Context, execution


@execution("state.running", effect="reads", on="minion")
def running(ctx: Context, concurrent: bool = False) -> list[str]:
    """Describe the state run that would keep another from starting; empty if there is none.

    Example: salt '*' state.running
    """
    holder = None if concurrent else ctx.shared(HostLock).holder()
    return [holder] if holder else []


@execution("state.disable", effect="writes", on="minion")
def disable(ctx: Context, states: Any) -> dict[str, Any]:
    """Keep "highstate", named SLS or state functions from running on this minion.

    Example: salt 'db*' state.disable highstate
    """
    return _switch(ctx, states, "disabled")


@execution("state.enable", effect="writes", on="minion")
def enable(ctx: Context, states: Any) -> dict[str, Any]:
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


def _switch(ctx: Context, states: Any, position: str) -> dict[str, Any]:
    before = disabled_patterns(ctx)
    after, lines = list(before), []
    for name in map(str, split_names(states)):
        if (name in after) == (position == "disabled"):
            lines.append(f"Info: {name} state already {position}.")
        else:
            after = [each for each in after if each != name] if name in after else [*after, name]
            lines.append(f"Info: {name} state {position}.")
    if after != before:
        ctx.call("grains.setval", "state_runs_disabled", after)
    return {"res": True, "msg": "\n".join(lines)}
