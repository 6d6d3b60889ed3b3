"""The service states."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.modules.service.functions import Starting
from saltern.modules.service.view import ServiceView
from saltern.ops import Call
from saltern.registry import (
    ArgumentGroup,
    Change,
    Plan,
    ReadContext,
    Step,
    blocked,
    reporter,
    state,
)
from saltern.registry.overrides import accepted, is_overridden
from saltern.states._calls import ask, same_answer, set_only

_OFFLINE = "Running in OFFLINE mode. Nothing to do"
_NOT_AVAILABLE = "The named service {} is not available"
_REACTIONS = {
    "start": ("start", "started"),
    "stop": ("stop", "stopped"),
    "restart": ("restart", "restarted"),
    "reload": ("reload", "reloaded"),
    "force_reload": ("forcefully reload", "forcefully reloaded"),
    "full_restart": ("fully restart", "fully restarted"),
}


class Watching(ArgumentGroup, frozen=True, kw_only=True):
    """How to tell that a service runs, and what to do when a watched state changes."""

    sig: str | None = None
    init_delay: float = 0
    reload: bool = False
    force: bool = False
    full_restart: bool = False
    restart: bool = True  # formulas pass it, and restarting is the default anyway

    def action(self, ctx: ReadContext) -> str:
        if self.reload:
            return "force_reload" if self.force else "reload"
        # The built-in full_restart would bypass a user's restart.
        if is_overridden(ctx, "service.restart") and not is_overridden(ctx, "service.full_restart"):
            return "restart"
        return "full_restart" if self.full_restart else "restart"


@state("service.running")
def running(
    ctx: ReadContext,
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
    _refuse_typo(name, enabled)
    service = ServiceView(ctx, name, watching.sig)
    if service.is_offline():
        return Plan(comment=_OFFLINE)
    status = service.status()
    if not status.available:
        return _plan_missing(name, "started")
    steps = [step for runtime in how.masks_to_lift() for step in _mask(ctx, name, False, runtime)]
    if not status.running:
        steps += _act(
            service,
            "start",
            watching,
            how,
            predicted=f"Service {name} is set to start",
            done=Change(f"Started service {name}", {name: True}),
            failure=f"Service {name} failed to start",
        )
    elif status.outdated:
        rereading = Step(
            op=Call.of("service.systemctl_reload"),
            expect=service.expect_running(True),
            predicted=Change(f"systemd is set to read the changed unit of {name}"),
        )
        steps.append(rereading)
    steps += _switch_boot(service, enable, "" if status.running else "running")
    return Plan(steps, f"The service {name} is already running", needs_mod_watch=status.running)


@state("service.dead")
def dead(
    ctx: ReadContext,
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
    _refuse_typo(name, enabled)
    service = ServiceView(ctx, name, watching.sig)
    if service.is_offline():
        return Plan(comment=_OFFLINE)
    status = service.status()
    if not status.available:
        return Plan(comment=_NOT_AVAILABLE.format(name))
    steps = []
    if status.running or status.in_transit:
        steps += _act(
            service,
            "stop",
            watching,
            how,
            predicted=f"Service {name} is set to be killed",
            done=Change(f"Service {name} was killed", {name: False}),
            failure=f"Service {name} failed to die",
            was_running=status.running,
        )
    steps += _switch_boot(service, enable, "dead" if steps else "")
    return Plan(steps, f"The service {name} is already dead")


@state("service.enabled")
def enabled(ctx: ReadContext, name: str) -> Plan:
    """Have a service start at boot, whether or not it runs now.

    Example:
        fstrim.timer:
          service.enabled
    """
    return _plan_boot(ctx, name, True)


@state("service.disabled")
def disabled(ctx: ReadContext, name: str) -> Plan:
    """Keep a service from starting at boot, whether or not it runs now.

    Example:
        apt-daily.timer:
          service.disabled
    """
    return _plan_boot(ctx, name, False)


@state("service.masked")
def masked(ctx: ReadContext, name: str, runtime: bool = False) -> Plan:
    """Make a systemd unit impossible to start; with `runtime`, until the next boot.

    Example:
        ctrl-alt-del.target:
          service.masked
    """
    steps = _mask(ctx, name, True, runtime)
    return Plan(steps, f"Service {name} is already {'runtime ' * runtime}masked")


@state("service.unmasked")
def unmasked(ctx: ReadContext, name: str, runtime: bool = False) -> Plan:
    """Lift the mask of a systemd unit; with `runtime`, the temporary one.

    Example:
        hostapd:
          service.unmasked
    """
    steps = _mask(ctx, name, False, runtime)
    return Plan(steps, f"Service {name} was already {'runtime ' * runtime}unmasked")


@state("service.mod_watch")
def mod_watch(
    ctx: ReadContext, name: str, sfun: str, *, watching: Watching, how: Starting, **others: Any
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
    service = ServiceView(ctx, name, watching.sig)
    if service.is_offline():
        return Plan(comment=_OFFLINE)
    is_running = service.status().running
    if sfun == "dead" and not is_running:
        return Plan(comment="Service is already stopped")
    action = "stop" if sfun == "dead" else watching.action(ctx) if is_running else "start"
    verb, participle = _REACTIONS[action]
    steps = _act(
        service,
        action,
        watching,
        how,
        predicted=f"Service is set to be {participle}",
        done=Change(f"Service {participle}", {name: True}),
        failure=f"Failed to {verb} the service",
        was_running=is_running,
    )
    return Plan(steps)


def _refuse_typo(name: str, enabled: Any) -> None:
    if enabled is not None:
        raise ArgumentError(f"Service {name}: 'enabled' is not an argument. Did you mean 'enable'?")


def _plan_missing(name: str, outcome: str) -> Plan:
    supposing = "not present; if created in this state run, it would have been"
    predicted = Change(f"Service {name} {supposing} {outcome}")
    return Plan([blocked(predicted, _NOT_AVAILABLE.format(name))])


def _act(
    service: ServiceView,
    action: str,
    watching: Watching,
    how: Starting,
    *,
    predicted: str,
    done: Change,
    failure: str,
    was_running: bool = False,
) -> list[Step]:
    """Call `service.ACTION`, and make sure that the service then runs or not, as it should."""
    ctx, function = service.ctx, f"service.{action}"
    options = accepted(ctx, function, **set_only(no_block=how.no_block))
    call = Call.of(function, service.name, **options)
    steps = [Step(op=call, expect=service.expect_running(was_running), failed=failure)]
    if watching.init_delay > 0:
        steps.append(Step(op=Call.of("test.sleep", watching.init_delay)))
    checked = _checked(service.name, service.sig, action != "stop", done, failure)
    return [*steps, Step(predicted=Change(predicted), done=done if how.no_block else checked)]


@reporter
def _checked(
    ctx: ReadContext,
    _: None,
    name: str,
    sig: str | None,
    should_run: bool,
    done: Change,
    failure: str,
) -> Change:
    runs = bool(ask(ctx, ServiceView(ctx, name, sig).status_call()))
    return done if runs == should_run else Change(failure, result=False)


def _plan_boot(ctx: ReadContext, name: str, enable: bool) -> Plan:
    service, word = ServiceView(ctx, name), "enabled" if enable else "disabled"
    if not service.status().available:
        return _plan_missing(name, word) if enable else Plan(comment=_NOT_AVAILABLE.format(name))
    comment = f"Service {name} is already {word}, and is in the desired state"
    return Plan(_switch_boot(service, enable), comment)


def _switch_boot(service: ServiceView, enable: bool | None, condition: str = "") -> list[Step]:
    if enable is None or service.is_enabled() in (enable, None):
        return []
    name, verb = service.name, "enable" if enable else "disable"
    switching = Step(
        op=Call.of(f"service.{verb}", name),
        expect=same_answer(service.ctx, service.enabled_call()),
        predicted=Change(f"Service {name} set to be {verb}d"),
    )
    return [switching, Step(done=_switched(name, enable, condition))]


@reporter
def _switched(ctx: ReadContext, _: None, name: str, enable: bool, condition: str) -> Change:
    word = "enabled" if enable else "disabled"
    if ServiceView(ctx, name).is_enabled() != enable:
        return Change(f"Service {name} is not {word}: its unit has no such switch")
    comment = f"Service {name} has been {word}, and is {condition or 'in the desired state'}"
    return Change(comment, {name: True})


def _mask(ctx: ReadContext, name: str, masked: bool, runtime: bool) -> list[Step]:
    question = Call.of("service.masked", name, runtime)
    if bool(answer := ask(ctx, question)) == masked:
        return []
    prefix, verb = "runtime " if runtime else "", "mask" if masked else "unmask"
    changes = {f"{prefix}masked": {"old": not masked, "new": masked}}
    step = Step(
        op=Call.of(f"service.{verb}", name, runtime),
        expect=question.answering(answer),
        predicted=Change(f"Service {name} would be {prefix}{verb}ed", changes),
        done=Change(f"Service {name} was {prefix}{verb}ed", changes),
    )
    return [step]
