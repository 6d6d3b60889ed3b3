"""Checks on the host's load and processes."""

from saltern.errors import ArgumentError
from saltern.registry import Plan, ReadContext, state
from saltern.states._checks import breach, verdict


@state("status.loadavg")
def loadavg(
    ctx: ReadContext, name: str, maximum: float | None = None, minimum: float | None = None
) -> Plan:
    """Fail unless the load is within limits. `name` is 1-min, 5-min or 15-min.

    Example:
        5-min:
          status.loadavg:
            - maximum: 8
    """
    loads = ctx.call("status.loadavg")
    if name not in loads:
        raise ArgumentError(f"Requested load average {name} not available: use {', '.join(loads)}")
    if fault := breach(float(loads[name]), minimum, maximum):
        return verdict(False, f"Load avg is {fault} at {loads[name]}", loads[name])
    return verdict(True, "Load avg in acceptable range", loads[name])


@state("status.process")
def process(ctx: ReadContext, name: str) -> Plan:
    """Fail unless the command line of some process matches the regular expression `name`.

    Example:
        nginx: status.process
    """
    pids = ctx.call("status.pid", name)
    found = "was found" if pids else "not found"
    return verdict(bool(pids), f'Process signature "{name}" {found}', pids or {})
