"""Apache's configuration files, as Debian enables them."""

from saltern.registry import Plan, ReadContext, state
from saltern.states._apache import plan_switch


@state("apache_conf.enabled")
def enabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a configuration file enabled.

    Example:
        security: apache_conf.enabled
    """
    return plan_switch(ctx, "conf", name, enable=True)


@state("apache_conf.disabled")
def disabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a configuration file disabled.

    Example:
        security: apache_conf.disabled
    """
    return plan_switch(ctx, "conf", name, enable=False)
