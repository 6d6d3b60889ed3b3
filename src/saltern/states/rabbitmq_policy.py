"""RabbitMQ's policies."""

from typing import Any

from saltern.modules.rabbitmq.vhosts import parse_definition
from saltern.registry import Change, Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._rabbitmq import Broker
from saltern.states._readiness import once_ready


@state("rabbitmq_policy.present")
def present(
    ctx: ReadContext,
    name: str,
    pattern: str,
    definition: Any,
    priority: int = 0,
    vhost: str = "/",
    runas: str | None = None,
    apply_to: str | None = None,
) -> Plan:
    """Keep a policy. `definition` is a mapping, or JSON; `apply_to` is queues, exchanges or all.

    Example:
        short:
          rabbitmq_policy.present:
            - pattern: ^logs
            - definition: {max-length: 1000}
    """
    broker, wanted, title = (
        Broker(ctx, runas),
        parse_definition(definition),
        f"Policy {vhost} {name}",
    )

    def plan() -> Plan:
        policies, seen = broker.ask("list_policies", vhost=vhost)
        held = policies.get(vhost, {}).get(name, {})
        scope = apply_to or held.get("apply_to")
        call = broker.call(
            "set_policy", vhost, name, pattern, definition, priority=priority, apply_to=scope
        )
        if not held:
            changes = {"old": {}, "new": name}
            return one_step(call, seen, creation, f"{title} was created", changes)
        differs = {
            "Pattern": held["pattern"] != pattern,
            "Definition": parse_definition(held["definition"]) != wanted,
            "Applyto": held.get("apply_to") != scope,
            "Priority": int(held["priority"]) != priority,
        }
        if not any(differs.values()):
            return Plan(comment=f"{title} is already present")
        changes = {"old": held, "new": [part for part in differs if differs[part]]}
        return one_step(
            call, seen, f"{title} is set to be updated", f"{title} was updated", changes
        )

    creation = f"{title} is set to be created"
    return once_ready(plan, creation)


@state("rabbitmq_policy.absent")
def absent(ctx: ReadContext, name: str, vhost: str = "/", runas: str | None = None) -> Plan:
    """Keep a policy deleted.

    Example:
        short: rabbitmq_policy.absent
    """
    broker = Broker(ctx, runas)
    return broker.plan_switch(
        broker.call("policy_exists", vhost, name),
        False,
        broker.call("delete_policy", vhost, name),
        kept=f"Policy '{vhost} {name}' is not present.",
        predicted=f"Policy '{vhost} {name}' will be removed.",
        done=Change("Deleted", {"old": name, "new": ""}),
    )
