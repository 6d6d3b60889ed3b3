"""Calling runner and wheel functions from templates, states and the master's own minion."""

from typing import Any

from saltern.client.jobs import (
    check_wheel,
    describe_run,
    read_arguments,
    refuse_history,
    value_or_error,
)
from saltern.config import MasterConfig
from saltern.messages.automation import RunRunner
from saltern.messages.codec import unpack_value
from saltern.messages.jobs import Job, new_jid
from saltern.modules.saltutil.publishing import local_master, sign
from saltern.registry import Context, execution
from saltern.registry.running import Returned


@execution("saltutil.runner", effect="writes", on="minion")
def runner(
    ctx: Context,
    name: str,
    arg: Any = None,
    kwarg: Any = None,
    full_return: bool = False,
    **kwargs: Any,
) -> Any:
    """Run a runner function. If it raises an error, so does this, unless `full_return` is set.

    It works in pillar, reactor and orchestration templates, and on the master's own minion.

    Example: salt-call saltutil.runner mine.get tgt='db*' fun=network.ip_addrs
    """
    args, keywords = read_arguments(arg, kwarg)
    job, returned = call_runner(ctx, name, args, keywords | kwargs)
    if full_return:
        return describe_run(job, returned)
    return value_of(ctx, returned)


@execution("saltutil.wheel", effect="writes", on="minion")
def wheel(ctx: Context, name: str, *args: Any, **kwargs: Any) -> dict[str, Any]:
    """Run a wheel function, where `saltutil.runner` works. Its value is under `return`.

    Example: salt-call saltutil.wheel key.accept web7
    """
    job, returned = call_runner(ctx, check_wheel(name), list(args), kwargs)
    value_of(ctx, returned)
    return describe_run(job, returned)


def call_runner(
    ctx: Context, name: str, args: list[Any], kwargs: dict[str, Any]
) -> tuple[Job, Returned]:
    job = runner_job(ctx, name, args, kwargs)
    if isinstance(ctx.config, MasterConfig):
        returned = ctx.node.ask(RunRunner(job))
    else:
        from saltern.client.master import MasterClient

        returned = MasterClient(local_master(ctx)).ask(RunRunner(job), Returned)
    return job, received(ctx, returned)


def received(ctx: Context, returned: Returned) -> Returned:
    """What the runner hid in its own record, this job hides too."""
    refuse_history(returned)
    if returned.kept:
        ctx.secrets.learn(returned.value, unpack_value(returned.kept))
    return returned


def runner_job(ctx: Context, name: str, args: list[Any], kwargs: dict[str, Any]) -> Job:
    return sign(ctx, Job(name, args, kwargs, new_jid()))


def value_of(ctx: Context, returned: Returned) -> Any:
    """An error must not pass for the value that a template asked for."""
    value = value_or_error(returned)
    ctx.retcode = returned.retcode
    return value
