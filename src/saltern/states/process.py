"""Processes that must not run."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import given

_NONE = "No matching processes running"


@state("process.absent")
def absent(ctx: ReadContext, name: str, user: str | None = None, signal: Any = None) -> Plan:
    """Signal the processes whose command line holds `name`, with TERM unless `signal` is given.

    Example:
        old-worker --queue mail:
          process.absent:
            - user: app
    """
    if not name.strip():
        raise ArgumentError("An empty name would match every process")
    if not (pids := ctx.call("ps.pgrep", name, full=True, **given(user=user))):
        return Plan(comment=_NONE)
    # No `expect`: processes come and go, and ps.pkill looks again.
    kill = Call.of("ps.pkill", name, full=True, **given(user=user, signal=signal))
    predicted = Change(f"{len(pids)} processes will be killed", {"killed": pids})
    return Plan([Step(op=kill, predicted=predicted, done=_killed())])


@reporter
def _killed(ctx: ReadContext, answer: dict[str, list[int]] | None) -> Change:
    return Change(f"Killed {len(answer['killed'])} processes", answer) if answer else Change(_NONE)
