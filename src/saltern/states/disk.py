"""A check on how full a file system is."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.registry import Plan, ReadContext, state
from saltern.states._checks import breach, verdict


@state("disk.status")
def status(
    ctx: ReadContext,
    name: str,
    maximum: Any = None,
    minimum: Any = None,
    absolute: bool = False,
    free: bool = False,
) -> Plan:
    """Fail unless the used space, or with `free` the available space, is within limits.

    `name` is a mount point or any folder. Limits are percentages, or with `absolute`, KB.

    Example:
        /var:
          disk.status:
            - maximum: 90%
    """
    unit = "KB" if absolute else "%"
    limits = _limit("minimum", minimum, unit), _limit("maximum", maximum, unit)
    if data := ctx.call("disk.usage").get(name):
        percent = int(data["capacity"].strip("%-") or 0)
        sizes = (
            (int(data["used"]), int(data["available"])) if absolute else (percent, 100 - percent)
        )
        amount: float = sizes[free]
    elif ctx.host.is_folder(name):
        data = ctx.call("status.diskusage", name)
        total, available = data[name]["total"], data[name]["available"]
        size = available if free else total - available
        amount = size // 1024 if absolute else round(100 * size / (total or 1), 1)
    else:
        raise StateError(f"{name} is neither a mount point nor a directory")
    if fault := breach(amount, *limits):
        space = "available" if free else "used"
        return verdict(False, f"Disk {space} space is {fault} {unit} at {amount} {unit}", data)
    return verdict(True, "Disk used space in acceptable range", data)


def _limit(argument: str, value: Any, unit: str) -> int | None:
    if value is None:
        return None
    digits = str(value).removesuffix(unit).strip()
    if not digits.isdecimal():
        raise ArgumentError(f"{argument} must be a whole number of {unit}, not {value!r}")
    if unit == "%" and int(digits) > 100:
        raise ArgumentError(f"{argument} must be in the range [0, 100]")
    return int(digits)
