"""Sending events to the master's bus."""

import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.messages.local import SendEvent
from saltern.registry import Context, execution


@execution("event.send", effect="writes", on="minion")
def send(
    ctx: Context,
    tag: str,
    data: Any = None,
    preload: Any = None,
    with_env: Any = False,
    with_grains: Any = False,
    with_pillar: Any = False,
    with_env_opts: bool = False,
    **values: Any,
) -> bool:
    """Send an event. It waits on the minion's disk if the master is away, and arrives once.

    Further keywords join `data`. Each `with_` is True for everything, or a list of keys.

    Example: salt-call event.send deploy/finished version=1.4 with_grains=[os]
    """
    if not isinstance(data, dict | None):
        raise ArgumentError(f"event.send: 'data' must be a mapping, not {data!r:.100}")
    payload: dict[str, Any] = {}
    if with_env:
        payload["environ"] = _pick(dict(os.environ), with_env)
    if with_grains:
        payload["grains"] = _pick(ctx.grains, with_grains)
    if with_pillar:
        payload["pillar"] = _pick(ctx.pillar, with_pillar)
    if with_env_opts:
        payload |= {"saltenv": ctx.saltenv, "pillarenv": ctx.config.pillarenv}
    payload |= values | {str(key): value for key, value in (data or {}).items()}
    return bool(ctx.node.ask(SendEvent(tag, payload)))


@execution("event.fire_master", effect="writes", on="minion")
def fire_master(ctx: Context, data: Any, tag: str, preload: Any = None) -> bool:
    """Send an event; the older form of `event.send`.

    Example: salt-call event.fire_master '{"version": 1.4}' deploy/finished
    """
    return send(ctx, tag, data if isinstance(data, dict) else {"data": data})


def _pick(source: dict[str, Any], keys: Any) -> dict[str, Any]:
    return {key: source.get(key, "") for key in keys} if isinstance(keys, list) else source
