"""The state of a kernel setting."""

from typing import Any

from saltern.errors import CommandError, StateError
from saltern.modules import sysctl
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("sysctl.present")
def present(ctx: Context, name: str, value: Any, config: str | None = None) -> Plan:
    """Keep a setting in the running kernel, and in the file `config` for later boots.

    Example:
        vm.swappiness:
          sysctl.present:
            - value: 10
    """
    text, config = sysctl.read_value(value), config or sysctl.default_config(ctx)
    is_running = sysctl.is_same(sysctl.running_value(name), text)
    if is_running and sysctl.is_same(sysctl.show(ctx, config).get(name), text):
        return Plan(comment=f"Sysctl value {name} = {value} is already set")

    def persist() -> None:
        try:
            sysctl.persist(ctx, name, text, config)
        except CommandError as error:
            raise StateError(f"Failed to set {name} to {value}: {error}") from None

    where = " in config file." if is_running else ""
    predicted = Change(f"Sysctl option {name} set to be changed to {value}{where}")
    done = Change(f"Updated sysctl value {name} = {value}", {name: value})
    return Plan([Action(predicted, done, persist)])
