"""The states of the kernel's attributes under /sys."""

import re
from typing import Any

from saltern.errors import StateError
from saltern.modules.sysfs import as_text
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, blocked, state

# The kernel takes any of these for a switch, and shows the first.
_SPELLINGS = {"Y": ["Y", "y", "1"], "N": ["N", "n", "0"]}


@state("sysfs.present")
def present(ctx: ReadContext, name: str, value: Any) -> Plan:
    """Keep an attribute at this value. It does not last over a reboot.

    Example:
        kernel/mm/transparent_hugepage/enabled:
          sysfs.present:
            - value: never
    """
    predicted = Change(f"SysFS attribute {name} set to be changed.", {name: value})
    current = ctx.call("sysfs.read", name)
    if current is False:  # an earlier state may load its kernel module
        return Plan([blocked(predicted, f"SysFS attribute {name} doesn't exist.")])
    if isinstance(current, dict):
        raise StateError(f"{name} is not a SysFS attribute.")
    chosen = re.search(r"\[(.*?)\]", str(current))  # as in "always [never]"
    if as_text(value) in _SPELLINGS.get(text := chosen[1] if chosen else str(current), [text]):
        return Plan(comment=f"SysFS attribute {name} is already set.")
    step = Step(
        op=Call.of("sysfs.write", name, value),
        expect=Call.of("sysfs.read", name).answering(current),
        predicted=predicted,
        done=Change(f"Updated SysFS attribute {name} to {value}", {name: value}),
    )
    return Plan([step])
