"""Looking at rollouts, and steering them."""

from typing import Any

from saltern.client.master import MasterClient
from saltern.errors import ArgumentError
from saltern.master.features.rollouts.machine import hosts_in
from saltern.master.runners.rollout._showing import details, is_over, summary, wait_for
from saltern.master.workers.node import open_store
from saltern.messages.rollouts import SteerRollout
from saltern.registry import Context, runner
from saltern.registry.types import Names


@runner("rollout.status", effect="reads", outputter="rollout")
def status(ctx: Context, id: str, *, wait: bool = False) -> dict[str, Any]:
    """Show a rollout's `state`, the `cause` of a halt, its `waves` and its `hosts`.

    wait: until it is over, and then exit with 1 unless it is `done`.

    Example: salt-run rollout.status 20270301-020740-3fa9c1
    """
    rollout = wait_for(ctx, id, lambda rollout: not wait or is_over(rollout))
    ctx.retcode = int(wait and rollout.state != "done")
    return details(ctx, rollout)


@runner("rollout.list", effect="reads")
def list_(ctx: Context, count: int = 20) -> list[dict[str, Any]]:
    """List the last `count` rollouts, newest first.

    Example: salt-run rollout.list
    """
    if not 1 <= count <= 1000:
        raise ArgumentError("count must be 1 to 1000")
    return [summary(rollout) for rollout in ctx.shared(open_store).rollouts.newest(count)]


@runner("rollout.pause", effect="writes", outputter="rollout")
def pause(ctx: Context, id: str) -> dict[str, Any]:
    """Change no further host. Those that have the change are still checked, and can halt it.

    Example: salt-run rollout.pause 20270301-020740-3fa9c1
    """
    return _steer(ctx, SteerRollout(id, "pause", ctx.job.user), wait=False)


@runner("rollout.resume", effect="writes", outputter="rollout")
def resume(ctx: Context, id: str) -> dict[str, Any]:
    """Go on after a pause. After a halt that was not undone, try the failed hosts again.

    Example: salt-run rollout.resume 20270301-020740-3fa9c1
    """
    return _steer(ctx, SteerRollout(id, "resume", ctx.job.user), wait=False)


@runner("rollout.abort", effect="writes", outputter="rollout")
def abort(ctx: Context, id: str, *, undo: bool | None = None, wait: bool = True) -> dict[str, Any]:
    """End a rollout, once the states that are running have. Its hosts stay pinned.

    undo: whether to undo it too. The default is what `rollout.start` was given.

    Example: salt-run rollout.abort 20270301-020740-3fa9c1 undo=True
    """
    return _steer(ctx, SteerRollout(id, "abort", ctx.job.user, undo=undo), wait)


@runner("rollout.undo", effect="writes", outputter="rollout")
def undo(ctx: Context, id: str, *, wait: bool = True) -> dict[str, Any]:
    """Run `state.undo` on every host that a rollout changed, last wave first.

    A rollout that is under way is aborted. The exit status is 1 if a host was not undone.

    Example: salt-run rollout.undo 20270301-020740-3fa9c1
    """
    return _steer(ctx, SteerRollout(id, "undo", ctx.job.user), wait)


@runner("rollout.release", effect="writes", outputter="rollout")
def release(ctx: Context, id: str, hosts: Names = (), *, wait: bool = True) -> dict[str, Any]:
    """Let the hosts of a rollout that has ended, or some of them, have the master's tree again.

    Example: salt-run rollout.release 20270301-020740-3fa9c1 web1,web2
    """
    return _steer(ctx, SteerRollout(id, "release", ctx.job.user, hosts=list(hosts) or None), wait)


def _steer(ctx: Context, command: SteerRollout, wait: bool) -> dict[str, Any]:
    MasterClient(ctx.config).ask(command)
    rollout = wait_for(ctx, command.id, lambda rollout: not wait or is_over(rollout))
    not_undone = command.action != "release" and hosts_in(rollout, "undo_failed")
    ctx.retcode = int(wait and bool(not_undone or rollout.problems))
    return details(ctx, rollout)
