"""The state of a kernel setting."""

from typing import Any

from saltern.modules.sysctl.functions import is_same, read_value, waits_for_boot
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state


@state("sysctl.present")
def present(ctx: ReadContext, name: str, value: Any, config: str | None = None) -> Plan:
    """Keep a setting in the running kernel, and in the file `config` for later boots.

    Example:
        vm.swappiness:
          sysctl.present:
            - value: 10
    """
    text, config = read_value(value), config or ctx.call("sysctl.default_config")
    running = ctx.call("sysctl.get", name)
    is_running = waits_for_boot(config) or is_same(str(running), text)
    if is_running and is_same((ctx.call("sysctl.show", config_file=config) or {}).get(name), text):
        return Plan(comment=f"Sysctl value {name} = {value} is already set")
    where = " in config file." if is_running else ""
    step = Step(
        op=Call.of("sysctl.persist", name, text, config),
        expect=Call.of("sysctl.get", name).answering(running),
        predicted=Change(f"Sysctl option {name} set to be changed to {value}{where}"),
        done=Change(f"Updated sysctl value {name} = {value}", {name: value}),
        failed=f"Failed to set {name} to {value}",
    )
    return Plan([step])
