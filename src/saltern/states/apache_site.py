"""Apache's sites, as Debian enables them."""

from saltern.registry import Plan, ReadContext, state
from saltern.states._apache import plan_switch


@state("apache_site.enabled")
def enabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a site enabled.

    Example:
        shop: apache_site.enabled
    """
    return plan_switch(ctx, "site", name, enable=True)


@state("apache_site.disabled")
def disabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a site disabled.

    Example:
        shop: apache_site.disabled
    """
    return plan_switch(ctx, "site", name, enable=False)
