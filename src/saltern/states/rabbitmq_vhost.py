"""RabbitMQ's virtual hosts."""

from saltern.registry import Change, Plan, ReadContext, state
from saltern.states._rabbitmq import Broker


@state("rabbitmq_vhost.present")
def present(ctx: ReadContext, name: str) -> Plan:
    """Keep a virtual host.

    Example:
        shop: rabbitmq_vhost.present
    """
    broker = Broker(ctx)
    return broker.plan_switch(
        broker.call("vhost_exists", name),
        True,
        broker.call("add_vhost", name),
        kept=f"Virtual Host '{name}' already exists.",
        predicted=f"Virtual Host '{name}' will be created.",
        done=Change(f'Adding vhost "{name}" ...', {"old": "", "new": name}),
    )


@state("rabbitmq_vhost.absent")
def absent(ctx: ReadContext, name: str) -> Plan:
    """Keep a virtual host deleted, with all its queues.

    Example:
        shop: rabbitmq_vhost.absent
    """
    broker = Broker(ctx)
    return broker.plan_switch(
        broker.call("vhost_exists", name),
        False,
        broker.call("delete_vhost", name),
        kept=f"Virtual Host '{name}' is not present.",
        predicted=f"Virtual Host '{name}' will be removed.",
        done=Change(f'Deleting vhost "{name}" ...', {"old": name, "new": ""}),
    )
