"""Running jobs on other minions, from the master's host."""

import os
from collections.abc import Iterator
from typing import Any

from saltern.config import MasterConfig, load_master
from saltern.dialect.arguments import parse_value, split_keyword
from saltern.engine.low import as_list
from saltern.engine.session import split_names
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.messages.automation import CAUSED_BY
from saltern.messages.jobs import Job, Result
from saltern.registry import ArgumentGroup, Context, execution

log = Log(__name__)

UNSUPPORTED = ("ssh", "roster", "ret_config", "ret_kwargs")


class Pace(ArgumentGroup, frozen=True):
    """How a job goes out to its targets."""

    timeout: float | None = None  # for a minion to start; one that has is awaited to the end
    batch: Any = None
    batch_wait: float = 0
    subset: int | None = None
    failhard: bool = False


@execution("saltutil.cmd", unsupported=UNSUPPORTED)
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
    results = publish(ctx, job, Pace(timeout, batch, subset=subset, failhard=failhard))
    return {result.minion: describe(result) for result in results}


def describe(result: Result) -> dict[str, Any]:
    retcode = result.retcode or int(not result.ok)
    optional = {"out": result.outputter, "failed": not result.returned}
    facts = {"ret": result.shown(), "retcode": retcode, "jid": result.jid}
    return facts | {key: value for key, value in optional.items() if value}


def publish(ctx: Context, job: Job, pace: Pace) -> Iterator[Result]:
    """Give one result for every target, whether or not it ran the job."""
    from saltern.client.batches import batch_size, in_batches
    from saltern.client.master import Following, MasterClient

    config = local_master(ctx)
    client = MasterClient(config)
    sign(ctx, job)

    def run(only: list[str] | None) -> Following:
        return client.run(job, pace.timeout or config.timeout, only=only)

    if pace.batch is None and pace.subset is None:
        following = run(None)
        _warn_of(following.unjudged)
        return iter(following)
    found = client.resolve(job.target, job.target_type)
    _warn_of(found.unjudged)
    minions = found.matched + found.unknown
    if pace.subset is not None:
        import random

        if pace.subset < 1:
            raise ArgumentError("'subset' must be a number above 0")
        pool = found.connected or minions
        minions = sorted(random.sample(pool, min(pace.subset, len(pool))))
    size = batch_size("100%" if pace.batch is None else pace.batch, len(minions))
    return in_batches(minions, size, run, pace.batch_wait, pace.failhard)


def sign(ctx: Context, job: Job) -> Job:
    """Say on whose behalf a job runs, and which job started it."""
    job.user = ctx.job.user
    job.metadata = job.metadata | ({CAUSED_BY: ctx.job.jid} if ctx.job.jid else {})
    return job


def local_master(ctx: Context) -> MasterConfig:
    if isinstance(ctx.config, MasterConfig):
        return ctx.config
    folder = os.path.dirname(ctx.config.conf_file)
    if not any(os.path.exists(os.path.join(folder, name)) for name in ("master", "master.d")):
        raise CommandError(f"This works only on a master's host, and {folder} has no master config")
    return load_master(folder)


def job_for(
    tgt: Any, tgt_type: str, function: str, args: list[Any], kwargs: dict[str, Any], ret: Any = ""
) -> Job:
    if tgt in (None, "", []) or not isinstance(tgt, str | int | float | list | tuple):
        raise ArgumentError(f"'tgt' must be a target or a list of ids, not {tgt!r:.100}")
    target = list(map(str, tgt)) if isinstance(tgt, list | tuple) else str(tgt)
    if isinstance(target, list) and tgt_type == "glob":
        tgt_type = "list"
    job = Job(function, args, kwargs, target=target, target_type=tgt_type)
    job.returners = list(map(str, split_names(ret or None)))
    return job


def read_arguments(arg: Any, kwarg: Any) -> tuple[list[Any], dict[str, Any]]:
    """Salt's `arg` and `kwarg`. A `key=value` in `arg` is a keyword; all else stays as it is."""
    args, kwargs = [], {}
    for item in arg if isinstance(arg, tuple) else as_list([] if arg is None else arg):
        if isinstance(item, str) and (pair := split_keyword(item)):
            kwargs[pair[0]] = parse_value(pair[1])
        elif isinstance(item, dict) and item.get("__kwarg__") is True:
            kwargs |= {key: value for key, value in item.items() if key != "__kwarg__"}
        else:
            args.append(item)
    return args, kwargs | read_keywords(kwarg)


def read_keywords(value: Any) -> dict[str, Any]:
    """A mapping, or a list of mappings as an SLS has them."""
    items = as_list(value or [])
    if not all(isinstance(item, dict) for item in items):
        raise ArgumentError(f"expected names with values, not {value!r:.100}")
    return {str(key): each for item in items for key, each in item.items()}


def _warn_of(unjudged: list[str]) -> None:
    if unjudged:
        message = "Left out, as the master lacks the grains or pillar that the target tests: %s"
        log.warning(message, ", ".join(unjudged[:20]))
