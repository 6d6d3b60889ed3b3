"""The states of mail aliases."""

from collections.abc import Callable
from typing import Any

from saltern.errors import CommandError, StateError
from saltern.modules import aliases
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("alias.present")
def present(ctx: Context, name: str, target: Any) -> Plan:
    """Keep mail for `name` going to a target, or to a list of them.

    Example:
        root:
          alias.present:
            - target: ops@example.com
    """
    if aliases.has_target(ctx, name, target):
        return Plan(comment=f"Alias {name} already present")
    return _plan(
        name,
        f"Alias {name} -> {target} is set to be added",
        f"Set email alias {name} -> {target}",
        lambda: aliases.set_target(ctx, name, target),
    )


@state("alias.absent")
def absent(ctx: Context, name: str) -> Plan:
    """Keep a mail alias removed.

    Example:
        intern:
          alias.absent: []
    """
    if not aliases.get_target(ctx, name):
        return Plan(comment=f"Alias {name} already absent")
    prediction = f"Alias {name} is set to be removed"
    return _plan(name, prediction, f"Removed alias {name}", lambda: aliases.rm_alias(ctx, name))


def _plan(name: str, prediction: str, report: str, edit: Callable[[], object]) -> Plan:
    done = Change(report, {"alias": name})

    def work() -> None:
        try:
            edit()
        except CommandError as error:  # newaliases runs after the file has changed
            raise StateError(f"{report}, but {error}", done.changes) from None

    return Plan([Action(Change(prediction), done, work)])
