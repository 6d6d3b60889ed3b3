"""Holding an orchestration, and ending it between two states."""

from saltern.modules.state import pausing
from saltern.registry import Context, runner
from saltern.registry.types import Duration


@runner("state.pause", "state.set_pause", effect="writes")
def pause(
    ctx: Context, jid: str, state_id: str | None = None, duration: Duration | None = None
) -> None:
    """Hold an orchestration before `state_id`, or its next state, until `state.resume`.

    Example: salt-run state.pause 20260102030405060708_123456789 second-site duration=600
    """
    pausing.pause(ctx, jid, state_id, duration)


@runner("state.resume", "state.rm_pause", effect="writes")
def resume(ctx: Context, jid: str, state_id: str | None = None) -> None:
    """Withdraw the pause or `soft_kill` of one state of an orchestration, or all of them.

    Example: salt-run state.resume 20260102030405060708_123456789
    """
    pausing.resume(ctx, jid, state_id)


@runner("state.soft_kill", effect="writes")
def soft_kill(ctx: Context, jid: str, state_id: str | None = None) -> None:
    """End an orchestration before `state_id`, or before its next state.

    Example: salt-run state.soft_kill 20260102030405060708_123456789
    """
    pausing.soft_kill(ctx, jid, state_id)
