"""Apache's modules, as Debian enables them."""

from saltern.registry import Plan, ReadContext, state
from saltern.states._apache import plan_switch


@state("apache_module.enabled")
def enabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a module enabled.

    Example:
        rewrite: apache_module.enabled
    """
    return plan_switch(ctx, "mod", name, enable=True)


@state("apache_module.disabled")
def disabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a module disabled.

    Example:
        rewrite: apache_module.disabled
    """
    return plan_switch(ctx, "mod", name, enable=False)
