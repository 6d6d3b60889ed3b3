"""RabbitMQ's users."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import Items
from saltern.states._calls import ask
from saltern.states._rabbitmq import Broker
from saltern.states._readiness import once_ready

_RIGHTS = ("configure", "write", "read")

Permissions = dict[str, dict[str, str]]  # by virtual host, then by right
Work = list[tuple[Call, dict[str, Any]]]  # calls, each with its changes


@state("rabbitmq_user.present")
def present(
    ctx: ReadContext,
    name: str,
    password: str | None = None,
    force: bool = False,
    tags: str | list[str] | None = None,
    perms: Items = (),
    runas: str | None = None,
) -> Plan:
    """Keep a user, with its password, tags and permissions.

    `perms` gives, for each virtual host, the patterns of what it may configure, write and read.
    Other virtual hosts are left alone. `force` sets the password on every run, or clears it.

    Example:
        shop:
          rabbitmq_user.present:
            - password: {{ pillar.mq_password }}
            - tags: [monitoring]
            - perms:
              - /: ['.*', '.*', '.*']
    """
    broker, permissions = Broker(ctx, runas), _parse_permissions(perms)
    wanted_tags = tags.split() if isinstance(tags, str) else tags

    def with_password(function: str) -> Call:
        return broker.call(function, name).with_secrets(ctx.contents, password=password)

    def plan() -> Plan:
        users, seen = broker.ask("list_users")
        work: Work = []
        if name not in users:
            work.append((with_password("add_user"), {"user": {"old": "", "new": name}}))
        elif password is None:
            if force:
                cleared = {"password": {"old": "Removed password.", "new": ""}}
                work.append((broker.call("clear_password", name), cleared))
        elif force or not ask(ctx, with_password("check_password")):
            changed = {"password": {"old": "", "new": "Set password."}}
            work.append((with_password("change_password"), changed))
        held_tags = list(users.get(name, ()))
        if wanted_tags is not None and set(wanted_tags) != set(held_tags):
            tagged = {"tags": {"old": held_tags, "new": wanted_tags}}
            work.append((broker.call("set_user_tags", name, wanted_tags), tagged))
        held = broker.ask("list_user_permissions", name)[0] if permissions and name in users else {}
        work += _grants(broker, name, permissions, held)
        predicted = f"Configuration for '{name}' will change." if name in users else creation
        steps = [
            Step(
                op=call,
                expect=None if position else seen,
                predicted=Change(predicted, changes),
                done=Change(f"'{name}' was configured.", changes),
            )
            for position, (call, changes) in enumerate(work)
        ]
        return Plan(steps, f"'{name}' is already in the desired state.")

    creation = f"User '{name}' is set to be created."
    return once_ready(plan, creation)


def _parse_permissions(entries: Items) -> Permissions:
    permissions = {}
    for entry in entries:
        for vhost, patterns in entry.items() if isinstance(entry, dict) else [(entry, None)]:
            if not isinstance(patterns, list) or list(map(type, patterns)) != [str] * len(_RIGHTS):
                raise ArgumentError(f"'perms' of {vhost} must list three patterns, as text")
            permissions[str(vhost)] = dict(zip(_RIGHTS, patterns, strict=True))
    return permissions


def _grants(broker: Broker, name: str, wanted: Permissions, held: Permissions) -> Work:
    work: Work = []
    for vhost, rights in wanted.items():
        if held.get(vhost) != rights:
            old = {"old": {vhost: held[vhost]}} if vhost in held else {}
            call = broker.call("set_permissions", vhost, name, *rights.values())
            work.append((call, {"perms": old | {"new": {vhost: rights}}}))
    return work


@state("rabbitmq_user.absent")
def absent(ctx: ReadContext, name: str, runas: str | None = None) -> Plan:
    """Keep a user deleted.

    Example:
        guest: rabbitmq_user.absent
    """
    broker = Broker(ctx, runas)
    return broker.plan_switch(
        broker.call("user_exists", name),
        False,
        broker.call("delete_user", name),
        kept=f"The user '{name}' is not present.",
        predicted=f"The user '{name}' will be removed.",
        done=Change(f"The user '{name}' was removed.", {"name": {"old": name, "new": ""}}),
    )
