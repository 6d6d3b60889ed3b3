"""Interfaces, their routes, and the host's other network settings."""

from difflib import unified_diff
from typing import Any

from msgspec import Struct

from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._calls import ask
from saltern.states._readiness import once_ready


class _Stored(Struct, frozen=True):
    """The lines of some stored settings, as they are and as they should be."""

    old: list[str]
    new: list[str]
    seen: Answer
    build: Call

    def step(self, key: str, subject: str, added: str) -> Step:
        diff = "\n".join(unified_diff(self.old, self.new, lineterm=""))
        changes, verb = {key: diff if self.old else added}, "updated" if self.old else "added"
        tense = "are" if subject.endswith(("routes", "settings")) else "is"
        return Step(
            op=self.build,
            expect=self.seen,
            predicted=Change(f"{subject} {tense} set to be {verb}.", changes),
            done=Change(f"{subject} {verb}.", changes),
            group="store",
        )


@state("network.managed")
def managed(
    ctx: ReadContext,
    name: str,
    enabled: bool = True,
    type_: str = "eth",
    noifupdown: bool = False,
    **settings: Any,
) -> Plan:
    """Keep an interface's stored settings, and keep it up or down.

    It is restarted if the settings differ in more than their spelling.

    `type` is eth, bond, slave, bridge, vlan or alias. With `noifupdown`, only files are changed.
    The manual's page on networking lists the further settings.

    Example:
        eth1:
          network.managed:
            - proto: static
            - ipaddr: 192.0.2.5
            - netmask: 255.255.255.0
            - dns: [192.0.2.53]
    """

    def plan() -> Plan:
        stored = _compare(ctx, "interface", [name], [type_, enabled], settings)
        steps = []
        if stored.old != stored.new:
            steps = [stored.step("interface", f"Interface {name}", "Added network interface.")]
        if not noifupdown and type_ != "slave":
            differs = bool(steps) and ctx.call("ip.needs_restart", name, type_, enabled, **settings)
            steps = _with_switching(ctx, name, type_, enabled, steps, bool(stored.old), differs)
        return Plan(steps, f"Interface {name} is up to date.")

    return once_ready(plan, f"Interface {name} is set to be added.")


@state("network.routes")
def routes(ctx: ReadContext, name: str, routes: Any, require_reboot: bool = False) -> Plan:
    """Keep exactly these stored routes for an interface. A change restarts it, if it is up.

    A route has `ipaddr`, and may have `netmask`, `gateway`, `metric` and a `name`.

    Example:
        eth1-routes:
          network.routes:
            - name: eth1
            - routes:
              - {name: office, ipaddr: 10.2.0.0, netmask: 255.255.0.0, gateway: 192.0.2.1}
    """
    subject = f"Interface {name} routes"

    def plan() -> Plan:
        stored = _compare(ctx, "routes", [name], [], {"routes": routes})
        if stored.old == stored.new:
            return Plan(comment=f"{subject} are up to date.")
        steps = [stored.step("network_routes", subject, f"Added interface {name} routes.")]
        is_live = not require_reboot and ctx.call("ip.is_up", name)
        if is_live and ctx.call("ip.needs_restart", name, routes=routes):
            steps = _restarting(name, "eth", steps, True, Change())
        return Plan(steps)

    return once_ready(plan, f"{subject} are set to be added.")


@state("network.system")
def system(ctx: ReadContext, name: str, **settings: Any) -> Plan:
    """Keep the settings that belong to no one interface, and load them unless `require_reboot`.

    `hostname` becomes the host's name only with `apply_hostname`.

    Example:
        system:
          network.system:
            - hostname: web01.example.com
            - apply_hostname: True
            - require_reboot: True
    """
    subject = "Global network settings"

    def plan() -> Plan:
        stored = _compare(ctx, "network_settings", [], [], settings)
        if stored.old == stored.new:
            return Plan(comment=f"{subject} are up to date.")
        storing = stored.step("network_settings", subject, "Added global network settings.")
        return Plan([storing, Step(op=Call.of("ip.apply_network_settings", **settings))])

    return once_ready(plan, f"{subject} are set to be added.")


def _compare(
    ctx: ReadContext, what: str, subject: list[str], more: list[Any], settings: dict[str, Any]
) -> _Stored:
    getter = Call.of(f"ip.get_{what}", *subject)
    old = ask(ctx, getter)
    new = ctx.call("ip.preview", f"build_{what}", *subject, *more, **settings)
    build = Call.of(f"ip.build_{what}", *subject, *more, **settings | {"test": False})
    return _Stored(old, new, getter.answering(old), build)


def _with_switching(
    ctx: ReadContext,
    name: str,
    kind: str,
    enabled: bool,
    storing: list[Step],
    was_stored: bool,
    differs: bool,
) -> list[Step]:
    check = Call.of("ip.is_up", name)
    is_up = ask(ctx, check)
    if is_up and enabled:
        told = Change(changes={"status": f"Interface {name} restart to validate"})
        return _restarting(name, kind, storing, was_stored, told) if differs else storing
    if is_up == enabled:
        return storing
    word = "up" if enabled else "down"
    changes = {"status": f"Interface {name} {'is up' if enabled else 'down'}"}
    switching = Step(
        op=Call.of(f"ip.{word}", name, kind),
        expect=None if storing else check.answering(is_up),
        predicted=Change(f"Interface {name} is set to be brought {word}.", changes),
        done=Change(f"Interface {name} was brought {word}.", changes),
    )
    return [switching, *storing] if is_up and was_stored else [*storing, switching]


def _restarting(
    name: str, kind: str, storing: list[Step], was_stored: bool, told: Change
) -> list[Step]:
    """It is stopped under its old settings, which say what to remove.

    The start is in a group of its own, so that a failure to store does not leave it down.
    """
    down = Step(op=Call.of("ip.down", name, kind))
    up = Step(op=Call.of("ip.up", name, kind), predicted=told, done=told, group="start")
    return [down, *storing, up] if was_stored else [*storing, down, up]
