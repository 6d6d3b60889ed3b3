"""Putting events on the master's bus."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.messages.operator import FireEvent
from saltern.registry import Context, runner


@runner("event.send", effect="writes")
def send(ctx: Context, tag: str, data: Any = None) -> bool:
    """Fire an event, as the master.

    Example: salt-run event.send deploy/start '{"version": "1.4"}'
    """
    if not isinstance(data, dict | None):
        raise ArgumentError(f"event.send: 'data' must be a mapping, not {data!r:.100}")
    named = {str(key): value for key, value in (data or {}).items()}
    return bool(ctx.node.ask(FireEvent(tag, named)))
