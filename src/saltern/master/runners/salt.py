"""Execution functions, on the master and on minions."""

from typing import Any

from saltern.client.jobs import job_for, read_arguments
from saltern.modules.saltutil.publishing import Pace, publish
from saltern.registry import Context, runner


@runner("salt.cmd", effect="writes")
def cmd(ctx: Context, fun: str, *args: Any, with_pillar: bool = False, **kwargs: Any) -> Any:
    """Run an execution function on the master. It has the master's pillar only `with_pillar`.

    Example: salt-run salt.cmd grains.get os
    """
    if not with_pillar:
        ctx.pillar = {}
    function = ctx.function(fun)
    ctx.outputter = function.outputter
    return function.call(ctx, args, kwargs)


@runner("salt.execute", effect="writes")
def execute(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = (),
    timeout: float | None = None,
    tgt_type: str = "glob",
    ret: Any = "",
    kwarg: Any = None,
) -> dict[str, Any]:
    """Run a function on minions, and give each one's value. It fails unless all succeed.

    Example: salt-run salt.execute 'web*' cmd.run arg='[uptime]'
    """
    job = job_for(tgt, tgt_type, fun, *read_arguments(arg, kwarg), ret)
    results = list(publish(ctx, job, Pace(timeout=timeout)))
    ctx.retcode = int(not results or not all(result.ok for result in results))
    return {result.minion: result.shown() for result in results}
