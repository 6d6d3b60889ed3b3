"""The state of the host's time zone."""

from saltern.modules import timezone
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("timezone.system")
def system(ctx: Context, name: str, utc: bool = True) -> Plan:
    """Keep the host in a time zone, and its hardware clock on UTC unless `utc` is off.

    Example:
        Europe/Oslo:
          timezone.system: []
    """
    steps = []
    if not timezone.zone_compare(ctx, name):
        predicted = Change(f"Timezone {name} needs to be set")
        done = Change(f"Set timezone {name}", {"timezone": name})
        steps.append(Action(predicted, done, lambda: timezone.set_zone(ctx, name)))
    if utc and timezone.get_hwclock(ctx) != "UTC":
        predicted = Change("UTC needs to be set to True")
        done = Change("Set UTC to True", {"utc": True})
        steps.append(Action(predicted, done, lambda: timezone.set_hwclock(ctx, "UTC")))
    clock = f", UTC already set to {name}" if utc else ""
    return Plan(steps, f"Timezone {name} already set{clock}")
