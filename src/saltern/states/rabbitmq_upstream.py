"""RabbitMQ's federation upstreams."""

import json
from typing import Any

from saltern.host.logins import hide_logins
from saltern.modules.rabbitmq.vhosts import Upstream
from saltern.registry import Change, Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._rabbitmq import Broker
from saltern.states._readiness import once_ready


@state("rabbitmq_upstream.present")
def present(
    ctx: ReadContext, name: str, uri: Any, upstream: Upstream, runas: str | None = None
) -> Plan:
    """Keep a federation upstream. `uri` may be a list; a login in it is never shown.

    The other arguments are the upstream's parameters, with `_` for `-`.

    Example:
        paris:
          rabbitmq_upstream.present:
            - uri: amqp://mq.paris.example
            - max_hops: 2
    """
    broker, wanted, title = Broker(ctx, runas), upstream.definition(uri), f'Upstream "{name}"'

    def plan() -> Plan:
        upstreams, seen = broker.ask("list_upstreams")
        held = json.loads(upstreams.get(name, "{}"))
        if held == wanted:
            return Plan(comment=f"{title} already present as specified.")
        call = broker.call("set_upstream", name, **upstream.given())
        call = call.with_secrets(ctx.contents, uri=uri)
        verb = "updated" if held else "created"
        changes = {"old": _shown(held, wanted) if held else None, "new": _shown(wanted, held)}
        return one_step(call, seen, f"{title} would have been {verb}.", f"{title} {verb}.", changes)

    return once_ready(plan, f"{title} would have been created.")


def _shown(definition: dict[str, Any], other: dict[str, Any]) -> dict[str, Any]:
    shown = {key: value for key, value in definition.items() if other.get(key) != value}
    if uri := shown.get("uri"):
        shown["uri"] = hide_logins(uri) if isinstance(uri, str) else list(map(hide_logins, uri))
    return shown


@state("rabbitmq_upstream.absent")
def absent(ctx: ReadContext, name: str, runas: str | None = None) -> Plan:
    """Keep a federation upstream deleted.

    Example:
        paris: rabbitmq_upstream.absent
    """
    broker = Broker(ctx, runas)
    return broker.plan_switch(
        broker.call("upstream_exists", name),
        False,
        broker.call("delete_upstream", name),
        kept=f'The upstream "{name}" is already absent.',
        predicted=f'Upstream "{name}" would have been deleted.',
        done=Change(f'Upstream "{name}" has been deleted.', {"old": name, "new": None}),
    )
