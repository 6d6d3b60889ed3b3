"""Queues on the master, of names or of runners, to be worked off a few at a time."""

import os
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, SalternError, UnknownFunctionError
from saltern.logs import Log
from saltern.master.runners._sqlite_queues import SqliteQueues
from saltern.master.workers.node import master_config
from saltern.messages.operator import FireEvent
from saltern.modules.saltutil.runner import runner as run_runner
from saltern.registry import Context, runner
from saltern.registry.types import Table

log = Log(__name__)


@runner("queue.insert", effect="writes")
def insert(ctx: Context, queue: str, items: Any, backend: str = "sqlite") -> Any:
    """Add an item, or a list of them. An item is in a queue at most once.

    Example: salt-run queue.insert reboot '[web1, web2]'
    """
    return _call(ctx, backend, "insert", queue=queue, items=items)


@runner("queue.delete", effect="writes")
def delete(ctx: Context, queue: str, items: Any, backend: str = "sqlite") -> Any:
    """Remove an item, or a list of them.

    Example: salt-run queue.delete reboot web1
    """
    return _call(ctx, backend, "delete", queue=queue, items=items)


@runner("queue.list_queues", effect="reads")
def list_queues(ctx: Context, backend: str = "sqlite") -> Any:
    """List the queues.

    Example: salt-run queue.list_queues
    """
    return _call(ctx, backend, "list_queues")


@runner("queue.list_length", effect="reads")
def list_length(ctx: Context, queue: str, backend: str = "sqlite") -> Any:
    """Count a queue's items.

    Example: salt-run queue.list_length reboot
    """
    return _call(ctx, backend, "list_length", queue=queue)


@runner("queue.list_items", effect="reads")
def list_items(ctx: Context, queue: str, backend: str = "sqlite") -> Any:
    """List a queue's items, the oldest first.

    Example: salt-run queue.list_items reboot
    """
    return _call(ctx, backend, "list_items", queue=queue)


@runner("queue.pop", effect="writes")
def pop(
    ctx: Context, queue: str, quantity: Any = 1, backend: str = "sqlite", is_runner: bool = False
) -> Any:
    """Take out the oldest items: a number of them, or `all`.

    Example: salt-run queue.pop reboot 5
    """
    items = _call(ctx, backend, "pop", queue=queue, quantity=quantity, is_runner=is_runner)
    ctx.secrets.add_named(items)
    return items


@runner("queue.process_queue", effect="writes")
def process_queue(
    ctx: Context, queue: str, quantity: Any = 1, backend: str = "sqlite", is_runner: bool = False
) -> dict[str, Any]:
    """Pop items, and fire them as `salt/queue/QUEUE/process`. If that fails, they go back.

    Example: salt-run queue.process_queue reboot 5
    """
    items = pop(ctx, queue, quantity, backend, is_runner)
    data = {"items": items, "backend": backend, "queue": queue}
    try:
        ctx.node.ask(FireEvent(f"salt/queue/{queue}/process", data))
    except SalternError:
        for item in items:
            insert(ctx, queue, item, backend)
        raise
    return data


@runner("queue.insert_runner", effect="writes")
def insert_runner(
    ctx: Context,
    fun: str,
    args: Any = None,
    kwargs: Table | None = None,
    queue: str | None = None,
    backend: str | None = None,
) -> Any:
    """Queue a runner for `queue.process_runner`. The setting `runner_queue` has the defaults.

    Example: salt-run queue.insert_runner state.orch args=orch.deploy queue=deploys
    """
    ctx.function(fun, "runners")
    listed = args.split(",") if isinstance(args, str) else as_list(args)
    queue, backend = _runner_queue(ctx, queue, backend)
    return insert(ctx, queue, {"fun": fun, "args": listed, "kwargs": kwargs or {}}, backend)


@runner("queue.process_runner", effect="writes")
def process_runner(
    ctx: Context, quantity: Any = 1, queue: str | None = None, backend: str | None = None
) -> None:
    """Run queued runners one after the other, each as a job. One that fails stops no other.

    Example: salt-run queue.process_runner 2 queue=deploys
    """
    queue, backend = _runner_queue(ctx, queue, backend)
    has_failed = False
    for job in process_queue(ctx, queue, quantity, backend, is_runner=True)["items"]:
        try:
            if not isinstance(job, dict) or "fun" not in job:
                raise ArgumentError(f"{job!r:.100} names no runner")
            run_runner(ctx, job["fun"], job.get("args"), job.get("kwargs"))
        except SalternError as error:
            log.error("A runner in the queue '%s' failed: %s", queue, error)
            has_failed = True
        has_failed |= bool(ctx.retcode)
    ctx.retcode = int(has_failed)


def _runner_queue(ctx: Context, queue: str | None, backend: str | None) -> tuple[str, str]:
    usual = master_config(ctx).runner_queue
    if not (queue := queue or usual.get("queue")):
        raise ArgumentError("Give 'queue', or set it in the master's 'runner_queue'")
    return queue, backend or usual.get("backend", "sqlite")


def _call(ctx: Context, backend: str, function: str, **arguments: Any) -> Any:
    if own := ctx.extensions.find("queues", f"{backend}.{function}"):
        return own.call(ctx, [], arguments)
    if backend != "sqlite":
        raise UnknownFunctionError(
            f"The queue backend '{backend}' is neither sqlite nor in _queues"
        )
    folder = master_config(ctx).sqlite_queue_dir or os.path.join(ctx.config.cachedir, "queues")
    return getattr(SqliteQueues(folder), function)(**arguments)
