"""The keyboard's layout."""

from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step


@state("keyboard.system")
def system(ctx: ReadContext, name: str) -> Plan:
    """Keep the console's layout.

    Example:
        de: keyboard.system
    """
    return _plan(ctx, name, "sys", "System")


@state("keyboard.xorg")
def xorg(ctx: ReadContext, name: str) -> Plan:
    """Keep the layout of the X display that the minion's environment names.

    Example:
        de: keyboard.xorg
    """
    return _plan(ctx, name, "x", "XOrg")


def _plan(ctx: ReadContext, layout: str, where: str, title: str) -> Plan:
    found = ctx.call(f"keyboard.get_{where}")
    if found == layout:
        return Plan(comment=f"{title} layout {layout} already set")
    return one_step(
        Call.of(f"keyboard.set_{where}", layout),
        Call.of(f"keyboard.get_{where}").answering(found),
        f"{title} layout {layout} needs to be set",
        f"Set {title} keyboard layout {layout}",
        {"layout": layout},
    )
