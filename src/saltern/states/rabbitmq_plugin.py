"""RabbitMQ's plugins."""

from saltern.registry import Change, Plan, ReadContext, state
from saltern.states._rabbitmq import Broker


@state("rabbitmq_plugin.enabled")
def enabled(ctx: ReadContext, name: str, runas: str | None = None) -> Plan:
    """Keep a plugin enabled.

    Example:
        rabbitmq_management: rabbitmq_plugin.enabled
    """
    broker = Broker(ctx, runas)
    return broker.plan_switch(
        broker.call("plugin_is_enabled", name),
        True,
        broker.call("enable_plugin", name),
        kept=f"Plugin '{name}' is already enabled.",
        predicted=f"Plugin '{name}' is set to be enabled.",
        done=Change(f"Plugin '{name}' was enabled.", {"old": "", "new": name}),
    )


@state("rabbitmq_plugin.disabled")
def disabled(ctx: ReadContext, name: str, runas: str | None = None) -> Plan:
    """Keep a plugin disabled.

    Example:
        rabbitmq_management: rabbitmq_plugin.disabled
    """
    broker = Broker(ctx, runas)
    return broker.plan_switch(
        broker.call("plugin_is_enabled", name),
        False,
        broker.call("disable_plugin", name),
        kept=f"Plugin '{name}' is already disabled.",
        predicted=f"Plugin '{name}' is set to be disabled.",
        done=Change(f"Plugin '{name}' was disabled.", {"old": name, "new": ""}),
    )
