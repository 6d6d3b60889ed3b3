"""PostgreSQL roles that can log in."""

from typing import Any

from saltern.modules.postgres.passwords import is_stored_as
from saltern.modules.postgres.roles import ABILITIES, Traits
from saltern.modules.postgres.server import identifier
from saltern.registry import ArgumentGroup, Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import Client, Server, plan_creation, plan_removal
from saltern.states._readiness import once_ready


class Passwords(ArgumentGroup, frozen=True, kw_only=True):
    password: Any = None
    default_password: Any = None
    refresh_password: bool = False


@state("postgres_user.present")
def present(
    ctx: ReadContext, name: str, traits: Traits, passwords: Passwords, server: Server
) -> Plan:
    """Keep a user, with the traits that are given and in at least the `groups` that are listed.

    `password` is text or a hash, and False removes it. `default_password` is for a new user only.
    `refresh_password` sets it on every run, for a server that lets nobody read the hashes.
    `encrypted` is `md5` (the default) or `scram-sha-256`.

    Every PostgreSQL state runs psql as `user`, and takes `db_user`, `db_password`, `db_host`,
    `db_port` and `maintenance_db`.

    Example:
        app:
          postgres_user.present:
            - password: {{ pillar['app']['db_password'] | yaml_encode }}
            - encrypted: scram-sha-256
    """
    return plan_role(server.client(ctx), "user", name, traits, passwords)


@state("postgres_user.absent")
def absent(ctx: ReadContext, name: str, server: Server) -> Plan:
    """Drop a user.

    Example:
        former_app:
          postgres_user.absent
    """
    return plan_role_removal(server.client(ctx), "user", name)


def plan_role(client: Client, kind: str, name: str, traits: Traits, passwords: Passwords) -> Plan:
    """`kind` is "user" or "group"."""
    title, named = kind.title(), {f"{kind}name": name}

    def plan() -> Plan:
        compares = passwords.password not in (None, "") and not passwords.refresh_password
        found, seen = client.ask("postgres.role_get", name, return_password=compares)
        if found is None:
            first = passwords.default_password if passwords.password is None else passwords.password
            given = named | traits.given()
            create = client.call(f"postgres.{kind}_create", **given, rolepassword=first)
            return plan_creation(title, name, create, seen)
        drift = trait_drift(found, traits)
        moment = traits.valid_until
        if moment and not client.ask("postgres.user_expires_at", name, moment)[0]:
            drift["valid_until"] = moment
        new = passwords.password if _needs_password(found, name, traits, passwords) else None
        if not drift and new is None:
            return Plan(comment=f"{title} {name} is already present")
        if compares:  # a digest of the password's hash would let a plan's reader test guesses
            _, seen = client.ask("postgres.role_get", name, return_password=False)
        given = named | drift | {"encrypted": traits.encrypted}
        return one_step(
            client.call(f"postgres.{kind}_update", **given, rolepassword=new),
            seen,
            f"{title} {name} is set to be updated",
            f"The {kind} {name} has been updated",
            {name: drift if new is None else drift | {"password": True}},
        )

    identifier(name)
    return once_ready(plan, f"{title} {name} is set to be created")


def plan_role_removal(client: Client, kind: str, name: str) -> Plan:
    exists = client.call("postgres.user_exists", name)
    remove = client.call(f"postgres.{kind}_remove", name)
    return plan_removal(client.ctx, kind.title(), name, exists, remove)


def trait_drift(found: dict[str, Any], traits: Traits) -> dict[str, Any]:
    names = {trait: shown for trait, (_, _, shown) in ABILITIES.items()}
    drift = {
        trait: getattr(traits, trait)
        for trait, shown in (names | {"connlimit": "connections"}).items()
        if getattr(traits, trait) not in (None, found[shown])
    }
    if missing := [group for group in traits.groups if group not in found["groups"]]:
        drift["groups"] = missing
    return drift


def _needs_password(found: dict[str, Any], name: str, traits: Traits, passwords: Passwords) -> bool:
    if passwords.password in (None, ""):
        return False
    if passwords.refresh_password:
        return True
    if passwords.password is False:
        return bool(found["password"])
    return not is_stored_as(found["password"], name, str(passwords.password), traits.encrypted)
