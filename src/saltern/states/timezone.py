"""The state of the host's time zone."""

from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state


@state("timezone.system")
def system(ctx: ReadContext, name: str, utc: bool = True) -> Plan:
    """Keep the host in a time zone, and its hardware clock on UTC unless `utc` is off.

    Example:
        Europe/Oslo:
          timezone.system: []
    """
    steps = []
    if not (is_set := ctx.call("timezone.zone_compare", name)):
        zone = Step(
            op=Call.of("timezone.set_zone", name),
            expect=Call.of("timezone.zone_compare", name).answering(is_set),
            predicted=Change(f"Timezone {name} needs to be set"),
            done=Change(f"Set timezone {name}", {"timezone": name}),
        )
        steps.append(zone)
    if utc and (kept := ctx.call("timezone.get_hwclock")) != "UTC":
        hardware_clock = Step(
            op=Call.of("timezone.set_hwclock", "UTC"),
            expect=Call.of("timezone.get_hwclock").answering(kept),
            predicted=Change("UTC needs to be set to True"),
            done=Change("Set UTC to True", {"utc": True}),
        )
        steps.append(hardware_clock)
    clock = f", UTC already set to {name}" if utc else ""
    return Plan(steps, f"Timezone {name} already set{clock}")
