"""The modules of the SELinux policy."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.selinux.policy_modules import parse_state
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._calls import ask
from saltern.states._readiness import once_ready


@state("selinux.module")
def module(
    ctx: ReadContext,
    name: str,
    module_state: Any = "Enabled",
    version: Any = "any",
    install: bool = False,
    remove: bool = False,
    source: str | None = None,
) -> Plan:
    """Keep a policy module `Enabled` or `Disabled`, or `remove` it.

    With `install` it comes from `source`, and is installed again whenever that changes.

    Example:
        app:
          selinux.module:
            - install: True
            - source: salt://selinux/app.pp
    """
    if install and remove:
        raise ArgumentError("Cannot install and remove at the same time")
    if remove:
        return module_remove(ctx, name)
    if version != "any":
        raise StateError("SELinux no longer keeps the versions of modules: leave out 'version'")
    wanted = parse_state(name, module_state)

    def plan() -> Plan:
        steps = _installing(ctx, source or name, name) if install else []
        found = ctx.call("selinux.list_semod").get(name)
        if not (found or steps):
            raise NotReadyError(f"Module {name} is not available")
        old = parse_state(name, found["Enabled"]) if found else "enabled"
        if old != wanted:
            changes = {"old": old, "new": wanted}
            toggle = Step(
                op=Call.of("selinux.setsemod", name, wanted),
                expect=None if steps else Call.of("selinux.getsemod", name).answering(found),
                predicted=Change(f"Module {name} is set to be toggled to {module_state}", changes),
                done=Change(f"Module {name} has been set to {module_state}", changes),
                failed=f"Failed to set the Module {name} to {module_state}",
            )
            steps.append(toggle)
        return Plan(steps, f"Module {name} is in the desired state")

    return once_ready(plan, f"Module {name} is set to be {wanted}")


@state("selinux.module_install")
def module_install(ctx: ReadContext, name: str) -> Plan:
    """Keep the module in a `.pp` or `.cil` file installed. `name` is a path or a salt:// URL.

    Example:
        salt://selinux/app.pp: selinux.module_install
    """
    return once_ready(
        lambda: Plan(_installing(ctx, name, name), f"Module {name} is already installed"),
        f"Module {name} is set to be installed",
    )


@state("selinux.module_remove")
def module_remove(ctx: ReadContext, name: str) -> Plan:
    """Remove a module that was installed on this host.

    Example:
        app: selinux.module_remove
    """
    modules = ctx.call("selinux.list_semod")
    if name not in modules:
        return Plan(comment=f"Module {name} is already absent")
    changes = {"removed": name}
    step = Step(
        op=Call.of("selinux.remove_semod", name),
        expect=Call.of("selinux.list_semod").answering(modules),
        predicted=Change(f"Module {name} is set to be removed", changes),
        done=Change(f"Module {name} has been removed", changes),
        failed=f"Failed to remove module {name}",
    )
    return Plan([step])


def _installing(ctx: ReadContext, source: str, name: str) -> list[Step]:
    if ask(ctx, look := Call.of("selinux.semod_is_installed", source)):
        return []
    changes = {"installed": source}
    step = Step(
        op=Call.of("selinux.install_semod", source),
        expect=look.answering(False),
        predicted=Change(f"Module {name} is set to be installed", changes),
        done=Change(f"Module {name} has been installed", changes),
        failed=f"Failed to install module {name}",
    )
    return [step]
