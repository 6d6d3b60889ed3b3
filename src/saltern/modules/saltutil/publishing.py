"""Running jobs on other minions, from the master's host."""

import os
from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict, replace

from saltern.client.jobs import UNSUPPORTED, describe, job_for, read_arguments, run_paced
from saltern.config import MasterConfig, load_master
from saltern.errors import CommandError
from saltern.messages.automation import CAUSED_BY
from saltern.messages.jobs import Job, Result, new_jid
from saltern.registry import ArgumentGroup, Context, execution


class Pace(ArgumentGroup, frozen=True, kw_only=True):
    """How a job goes out to its targets."""

    timeout: float | None = None  # for a minion to start; one that has is awaited to the end
    batch: Any = None
    batch_wait: float = 0
    subset: int | None = None
    failhard: bool = False


@execution("saltutil.cmd", effect="writes", on="minion", unsupported=UNSUPPORTED)
def cmd(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = (),
    timeout: float | None = None,
    tgt_type: str = "glob",
    ret: Any = "",
    kwarg: Any = None,
    batch: Any = None,
    subset: int | None = None,
    failhard: bool = False,
) -> dict[str, dict[str, Any]]:
    """Run a function on minions, and give each one's `ret`, `retcode` and `jid`.

    It needs the master's socket: it works in pillar, reactor and orchestration templates, and on
    the master's own minion. A target that gave no result has `failed`, and the cause as `ret`.

    Example: salt-call saltutil.cmd 'web*' cmd.run arg='[uptime]'
    """
    job = job_for(tgt, tgt_type, fun, *read_arguments(arg, kwarg), ret)
    results = publish(
        ctx, job, Pace(timeout=timeout, batch=batch, subset=subset, failhard=failhard)
    )
    return {result.minion: describe(result) for result in results}


@execution("saltutil.cmd_iter", effect="writes", on="minion", unsupported=UNSUPPORTED)
def cmd_iter(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = (),
    timeout: float | None = None,
    tgt_type: str = "glob",
    ret: Any = "",
    kwarg: Any = None,
) -> list[dict[str, dict[str, Any]]]:
    """As `saltutil.cmd`, with a mapping for each minion, in the order of their answers.

    Example: salt-call saltutil.cmd_iter 'web*' test.ping
    """
    answers = cmd(ctx, tgt, fun, arg, timeout, tgt_type, ret, kwarg)
    return [{minion: answer} for minion, answer in answers.items()]


def publish(ctx: Context, job: Job, pace: Pace) -> Iterator[Result]:
    """Give one result for every target, whether or not it ran the job."""
    from saltern.client.master import MasterClient

    config = local_master(ctx)
    pace = replace(pace, timeout=pace.timeout or config.timeout)
    for result in run_paced(MasterClient(config), sign(ctx, job), **asdict(pace)):
        ctx.secrets.learn_from(result)
        yield result


def publish_over_ssh(ctx: Context, job: Job, pace: Pace, roster: str = "") -> Iterator[Result]:
    """As `publish`, for the hosts of a roster. No master need be running."""
    from saltern.client.ssh import SshRun, run_over_ssh

    config = local_master(ctx)
    config = replace(
        config, roster=roster or config.roster, ssh_timeout=pace.timeout or config.ssh_timeout
    )
    batch = None if pace.batch is None else str(pace.batch)
    job = replace(sign(ctx, job), jid=new_jid())
    run = SshRun(config, job, batch, pace.batch_wait, pace.subset, pace.failhard and bool(batch))
    for result in run_over_ssh(run):
        ctx.secrets.learn_from(result)
        yield result


def sign(ctx: Context, job: Job) -> Job:
    """Say on whose behalf a job runs, which job started it, and what in it is secret."""
    job.user = ctx.job.user
    job.metadata = job.metadata | ({CAUSED_BY: ctx.job.jid} if ctx.job.jid else {})
    job.secrets = ctx.secrets.within([job.args, job.kwargs])
    return job


def local_master(ctx: Context) -> MasterConfig:
    if isinstance(ctx.config, MasterConfig):
        return ctx.config
    folder = os.path.dirname(ctx.config.conf_file)
    if not any(os.path.exists(os.path.join(folder, name)) for name in ("master", "master.d")):
        raise CommandError(f"This works only on a master's host, and {folder} has no master config")
    return load_master(folder)
