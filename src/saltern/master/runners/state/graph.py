"""Drawing requisites, of the master's own states or of minions'."""

from typing import Any

from saltern.master.runners.salt import execute
from saltern.registry import Context, runner


@runner("state.graph", effect="writes")
def graph(
    ctx: Context,
    mods: Any,
    tgt: Any = None,
    tgt_type: str = "glob",
    saltenv: str | None = None,
    test: bool | None = None,
    pillar: Any = None,
    pillarenv: str | None = None,
    timeout: float | None = None,
) -> Any:
    """Draw the requisites of SLS for Graphviz: on the master, or on each minion of `tgt`.

    Example: salt-run state.graph orch.deploy
    """
    options = {"saltenv": saltenv, "test": test, "pillar": pillar, "pillarenv": pillarenv}
    kwargs = {"mods": mods} | {key: value for key, value in options.items() if value is not None}
    if tgt:
        return execute(ctx, tgt, "state.graph", (), timeout, tgt_type, kwarg=kwargs)
    ctx.outputter = "newline_values_only"
    return ctx.call("state.graph", **kwargs)


@runner("state.graph_highstate", effect="writes")
def graph_highstate(
    ctx: Context,
    tgt: Any = None,
    tgt_type: str = "glob",
    pillar: Any = None,
    pillarenv: str | None = None,
    timeout: float | None = None,
) -> Any:
    """Draw the requisites of the highstate, as `state.graph` does.

    Example: salt-run state.graph_highstate tgt=web1
    """
    return graph(ctx, [], tgt, tgt_type, pillar=pillar, pillarenv=pillarenv, timeout=timeout)
