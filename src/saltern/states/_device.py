"""What the states of a network device's NTP, SNMP and users have in common.

Each step commits by itself, since some drivers keep only the last text that was merged.
"""

from typing import Any

from saltern.errors import StateError
from saltern.ops import Answer, Call
from saltern.registry import Change, ReadContext, Step
from saltern.states._sealed import sealed_step


def read_device(ctx: ReadContext, function: str, **arguments: Any) -> tuple[Any, Answer]:
    """Give the `out` of a reply, and the expectation that it stays so."""
    reply = ctx.call(function, **arguments)
    if not reply["result"]:
        raise StateError(f"Cannot read {function} from the device: {reply['comment']}")
    return reply["out"], Call.of(function, **arguments).answering(reply)


def device_steps(
    ctx: ReadContext, seen: Answer, work: list[tuple[Call, dict[str, Any]]]
) -> list[Step]:
    """A step for each call and its changes."""
    return [
        sealed_step(
            ctx,
            call,
            None if position else seen,
            Change("Testing mode: configuration was not changed!", changes),
            Change("Configuration updated!", changes),
        )
        for position, (call, changes) in enumerate(work)
    ]
