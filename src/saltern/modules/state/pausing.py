"""Holding a state run, and ending it between two states."""

from saltern.engine.pausing import EVERY_STATE, Orders, Pauses
from saltern.modules.saltutil.jobs import running
from saltern.registry import Context, execution
from saltern.registry.types import Duration, Names


@execution("state.pause", effect="writes", on="minion")
def pause(
    ctx: Context, jid: str, state_id: str | None = None, duration: Duration | None = None
) -> None:
    """Hold a job before the state `state_id`, or before its next one, until `state.resume`.

    With `duration` it goes on by itself after that long.

    Example: salt web1 state.pause 20260102030405060708_123456789 restart-nginx duration=600
    """
    with Pauses(ctx.config.cachedir, jid).changing() as orders:
        order = orders.setdefault(state_id or EVERY_STATE, {})
        order.pop("duration", None)
        order |= {"duration": duration} if duration else {}


@execution("state.resume", effect="writes", on="minion")
def resume(ctx: Context, jid: str, state_id: str | None = None) -> None:
    """Withdraw the pause or `soft_kill` of one state of a job, or all of them.

    Example: salt web1 state.resume 20260102030405060708_123456789
    """
    with Pauses(ctx.config.cachedir, jid).changing() as orders:
        if state_id in (None, EVERY_STATE):
            orders.clear()
        orders.pop(str(state_id), None)


@execution("state.soft_kill", effect="writes", on="minion")
def soft_kill(ctx: Context, jid: str, state_id: str | None = None) -> None:
    """End a job before the state `state_id`, or before its next one. No state is cut short.

    Example: salt web1 state.soft_kill 20260102030405060708_123456789
    """
    with Pauses(ctx.config.cachedir, jid).changing() as orders:
        orders.setdefault(state_id or EVERY_STATE, {})["kill"] = True


@execution("state.get_pauses", effect="reads", on="minion")
def get_pauses(ctx: Context, jid: Names = ()) -> dict[str, Orders]:
    """Give the pauses and soft kills of the jobs that are running, or of those named.

    Example: salt web1 state.get_pauses
    """
    jids = [job["jid"] for job in running(ctx) if not jid or job["jid"] in jid]
    return {each: orders for each in jids if (orders := Pauses(ctx.config.cachedir, each).read())}
