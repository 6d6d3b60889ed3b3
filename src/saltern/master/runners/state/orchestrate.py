"""Running states on the master, which direct the fleet."""

from collections.abc import Callable
from typing import Any

from saltern.engine import session
from saltern.engine.session import Options
from saltern.errors import ErrorList
from saltern.registry import Context, runner


@runner("state.orchestrate", "state.orch", "state.sls", effect="writes", outputter="highstate")
def orchestrate(
    ctx: Context,
    mods: Any,
    saltenv: str | None = None,
    test: bool | None = None,
    exclude: Any = None,
    pillar: Any = None,
    pillarenv: str | None = None,
    orchestration_jid: str | None = None,
) -> dict[str, Any]:
    """Run SLS on the master; their `salt.*` states run things on minions, in order.

    Any number can run at once, each with its own `pillar`.

    Example: salt-run state.orchestrate orch.deploy pillar='{"version": "1.4"}'
    """
    jid = orchestration_jid or ctx.job.jid
    options = Options(
        test=test,
        saltenv=saltenv,
        pillarenv=pillarenv,
        pillar=pillar,
        exclude=exclude,
        orchestration_jid=jid,
    )
    data = _on_master(ctx, lambda: session.orchestrate(ctx, mods, options))
    return {"data": data, "outputter": "highstate", "retcode": ctx.retcode}


@runner("state.orchestrate_single", effect="writes", outputter="highstate")
def orchestrate_single(ctx: Context, fun: str, name: Any, **kwargs: Any) -> dict[str, Any]:
    """Run one state on the master.

    Example: salt-run state.orchestrate_single salt.function test.ping tgt='web*'
    """
    return _on_master(ctx, lambda: ctx.call("state.single", fun, name, **_unlocked(kwargs)))


@runner("state.orchestrate_high", effect="writes", outputter="highstate")
def orchestrate_high(ctx: Context, data: Any, **kwargs: Any) -> dict[str, Any]:
    """Run states on the master that are given as high data.

    Example: salt-run state.orchestrate_high '{test.ping: {salt.function: [tgt: web1]}}'
    """
    return _on_master(ctx, lambda: ctx.call("state.high", data, **_unlocked(kwargs)))


@runner("state.orchestrate_show_sls", "state.orch_show_sls", effect="writes")
def orchestrate_show_sls(ctx: Context, mods: Any, **kwargs: Any) -> dict[str, Any]:
    """Show an orchestration as it renders, without running it.

    Example: salt-run state.orch_show_sls orch.deploy pillar='{"version": "1.4"}'
    """
    return _on_master(ctx, lambda: ctx.call("state.show_sls", mods, **kwargs))


def _on_master(ctx: Context, work: Callable[[], Any]) -> dict[str, Any]:
    try:
        value, ctx.retcode = work(), int(bool(ctx.retcode))
    except ErrorList as error:
        value, ctx.retcode = error.problems, 1
    return {ctx.config.id: value}


def _unlocked(kwargs: dict[str, Any]) -> dict[str, Any]:
    return kwargs | {"concurrent": True}
