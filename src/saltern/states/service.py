"""The service states."""

import time
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError, StateError
from saltern.modules.service.functions import Starting
from saltern.modules.service.provider import ServiceManager, Status, Verb, open_services
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states.file.steps import Action, Discovery

_OFFLINE = "Running in OFFLINE mode. Nothing to do"
_REACTIONS: dict[Verb, tuple[str, str]] = {
    "start": ("start", "started"),
    "stop": ("stop", "stopped"),
    "restart": ("restart", "restarted"),
    "reload": ("reload", "reloaded"),
    "force-reload": ("forcefully reload", "forcefully reloaded"),
    "full-restart": ("fully restart", "fully restarted"),
}


class Watching(ArgumentGroup, frozen=True, kw_only=True):
    """How to tell that a service runs, and what to do when a watched state changes."""

    sig: str | None = None
    init_delay: float = 0
    reload: bool = False
    force: bool = False
    full_restart: bool = False
    restart: bool = True  # formulas pass it, and restarting is the default anyway

    def verb(self) -> Verb:
        if self.reload:
            return "force-reload" if self.force else "reload"
        return "full-restart" if self.full_restart else "restart"


class _Service(Struct, frozen=True):
    manager: ServiceManager
    name: str
    watching: Watching = Watching()
    how: Starting = Starting()

    def status(self) -> Status:
        return self.manager.status(self.name, self.watching.sig)

    def act(self, verb: Verb, failure: str) -> None:
        """Do it, and make sure that the service then runs or not, as it should."""
        try:
            self.manager.act(verb, self.name, self.how.no_block)
        except CommandError as error:
            raise StateError(f"{failure}: {error}") from None
        time.sleep(max(self.watching.init_delay, 0))
        if not self.how.no_block and self.status().running == (verb == "stop"):
            raise StateError(failure)

    def step(self, verb: Verb, predicted: str, done: str, failure: str, changed_to: bool) -> Step:
        report = Change(done, {self.name: changed_to})
        return Action(Change(predicted), report, lambda: self.act(verb, failure))

    def plan_boot(self, enable: bool | None, condition: str = "") -> list[Step]:
        if enable is None or self.manager.is_enabled(self.name) in (enable, None):
            return []
        word = "enabled" if enable else "disabled"

        def switch() -> Change:
            self.manager.set_enabled(self.name, enable)
            if self.manager.is_enabled(self.name) != enable:
                return Change(f"Service {self.name} is not {word}: its unit has no such switch")
            comment = f"Service {self.name} has been {word}, and is "
            return Change(comment + (condition or "in the desired state"), {self.name: True})

        predicted = Change(f"Service {self.name} set to be {word}")
        return [Discovery(predicted, switch)]

    def plan_mask(self, masked: bool, runtime: bool) -> list[Step]:
        if self.manager.is_masked(self.name, runtime) == masked:
            return []
        prefix = "runtime " if runtime else ""
        word = prefix + ("masked" if masked else "unmasked")
        changes = {f"{prefix}masked": {"old": not masked, "new": masked}}
        return [
            Action(
                Change(f"Service {self.name} would be {word}", changes),
                Change(f"Service {self.name} was {word}", changes),
                lambda: self.manager.set_masked(self.name, masked, runtime),
            )
        ]

    def plan_missing(self, outcome: str, is_failure: bool = True) -> Plan:
        """A dry run has not installed what earlier states would."""
        comment = f"The named service {self.name} is not available"
        if not is_failure:
            return Plan(comment=comment)

        def fail() -> Change:
            raise StateError(comment)

        supposing = "not present; if created in this state run, it would have been"
        return Plan([Discovery(Change(f"Service {self.name} {supposing} {outcome}"), fail)])


@state("service.running")
def running(
    ctx: Context,
    name: str,
    enable: bool | None = None,
    enabled: Any = None,
    *,
    watching: Watching,
    how: Starting,
) -> Plan:
    """Keep a service running, and restart it when a watched state changes.

    `enable` says whether it starts at boot. On a watch, `reload` reloads it instead, and
    `full_restart` stops and starts it. `init_delay` waits so many seconds after a start. On
    systemd, `unmask` lifts a mask first, and `no_block` does not wait for the start. On SysV,
    `sig` finds the service by its command line.

    Example:
        nginx:
          service.running:
            - enable: True
            - reload: True
            - watch:
              - file: /etc/nginx/nginx.conf
    """
    service = _open(ctx, name, enabled, watching, how)
    if service.manager.offline:
        return Plan(comment=_OFFLINE)
    status = service.status()
    if not status.available:
        return service.plan_missing("started")
    masks = how.masks_to_lift(service.manager, name)
    steps = [step for runtime in masks for step in service.plan_mask(False, runtime)]
    comment = f"The service {name} is already running"
    if not status.running:
        words = (f"Service {name} is set to start", f"Started service {name}")
        steps.append(service.step("start", *words, f"Service {name} failed to start", True))
    elif status.outdated:  # no change is reported, or a watch would not restart the service
        rereading = Change(f"systemd is set to read the changed unit of {name}")
        steps.append(Action(rereading, Change(), service.manager.reread))
    return Plan(steps + service.plan_boot(enable, "" if status.running else "running"), comment)


@state("service.dead")
def dead(
    ctx: Context,
    name: str,
    enable: bool | None = None,
    enabled: Any = None,
    *,
    watching: Watching,
    how: Starting,
) -> Plan:
    """Keep a service stopped, if it exists. `enable` says whether it starts at boot.

    Example:
        cups:
          service.dead:
            - enable: False
    """
    service = _open(ctx, name, enabled, watching, how)
    if service.manager.offline:
        return Plan(comment=_OFFLINE)
    status = service.status()
    if not status.available:
        return service.plan_missing("stopped", is_failure=False)
    steps = []
    if status.running or status.in_transit:
        words = (f"Service {name} is set to be killed", f"Service {name} was killed")
        steps.append(service.step("stop", *words, f"Service {name} failed to die", False))
    steps += service.plan_boot(enable, "dead" if steps else "")
    return Plan(steps, f"The service {name} is already dead")


def _open(ctx: Context, name: str, enabled: Any, watching: Watching, how: Starting) -> _Service:
    if enabled is not None:
        raise ArgumentError(f"Service {name}: 'enabled' is not an argument. Did you mean 'enable'?")
    return _Service(ctx.shared(open_services), name, watching, how)


@state("service.enabled")
def enabled(ctx: Context, name: str) -> Plan:
    """Have a service start at boot, whether or not it runs now.

    Example:
        fstrim.timer:
          service.enabled
    """
    return _plan_boot(ctx, name, True)


@state("service.disabled")
def disabled(ctx: Context, name: str) -> Plan:
    """Keep a service from starting at boot, whether or not it runs now.

    Example:
        apt-daily.timer:
          service.disabled
    """
    return _plan_boot(ctx, name, False)


def _plan_boot(ctx: Context, name: str, enable: bool) -> Plan:
    service, word = _Service(ctx.shared(open_services), name), "enabled" if enable else "disabled"
    if not service.status().available:
        return service.plan_missing(word, is_failure=enable)
    comment = f"Service {name} is already {word}, and is in the desired state"
    return Plan(service.plan_boot(enable), comment)


@state("service.masked")
def masked(ctx: Context, name: str, runtime: bool = False) -> Plan:
    """Make a systemd unit impossible to start; with `runtime`, until the next boot.

    Example:
        ctrl-alt-del.target:
          service.masked
    """
    steps = _Service(ctx.shared(open_services), name).plan_mask(True, runtime)
    return Plan(steps, f"Service {name} is already {'runtime ' * runtime}masked")


@state("service.unmasked")
def unmasked(ctx: Context, name: str, runtime: bool = False) -> Plan:
    """Lift the mask of a systemd unit; with `runtime`, the temporary one.

    Example:
        hostapd:
          service.unmasked
    """
    steps = _Service(ctx.shared(open_services), name).plan_mask(False, runtime)
    return Plan(steps, f"Service {name} was already {'runtime ' * runtime}unmasked")


@state("service.mod_watch")
def mod_watch(
    ctx: Context, name: str, sfun: str, *, watching: Watching, how: Starting, **others: Any
) -> Plan:
    """Restart, reload or stop a service when a watched state has changed.

    Example:
        sshd:
          service.running:
            - watch:
              - file: /etc/ssh/sshd_config
    """
    if sfun not in ("running", "dead"):
        raise StateError(f"Unable to trigger watch for service.{sfun}")
    service = _Service(ctx.shared(open_services), name, watching, how)
    if service.manager.offline:
        return Plan(comment=_OFFLINE)
    is_running = service.status().running
    if sfun == "dead" and not is_running:
        return Plan(comment="Service is already stopped")
    verb: Verb = "stop" if sfun == "dead" else watching.verb() if is_running else "start"
    do, done = _REACTIONS[verb]
    words = (f"Service is set to be {done}", f"Service {done}", f"Failed to {do} the service")
    return Plan([service.step(verb, *words, True)])
