"""PostgreSQL roles that can log in."""

from typing import Any

from saltern.host.inputs import listed
from saltern.modules.postgres import roles
from saltern.modules.postgres.passwords import is_stored_as
from saltern.modules.postgres.roles import ABILITIES, Traits
from saltern.modules.postgres.server import Connection, identifier, literal, select
from saltern.registry import ArgumentGroup, Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import Server, one_step, plan_creation, plan_removal
from saltern.states._readiness import once_ready


class Passwords(ArgumentGroup, frozen=True, kw_only=True):
    password: Any = None
    default_password: Any = None
    refresh_password: bool = False


@state("postgres_user.present")
def present(ctx: Context, name: str, traits: Traits, passwords: Passwords, server: Server) -> Plan:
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
    return plan_role(ctx, "User", name, traits, passwords, server.connection)


@state("postgres_user.absent")
def absent(ctx: Context, name: str, server: Server) -> Plan:
    """Drop a user.

    Example:
        former_app:
          postgres_user.absent
    """
    return plan_role_removal(ctx, "User", name, server.connection)


def plan_role(
    ctx: Context, kind: str, name: str, traits: Traits, passwords: Passwords, connection: Connection
) -> Plan:
    def plan() -> Plan:
        compares = passwords.password not in (None, "") and not passwords.refresh_password
        found = roles.role_get(ctx, name, connection, return_password=compares)
        if found is None:
            create = roles.user_create if kind == "User" else roles.group_create
            first = passwords.default_password if passwords.password is None else passwords.password
            return plan_creation(kind, name, lambda: create(ctx, name, connection, traits, first))
        drift = trait_drift(found, traits)
        if traits.valid_until and not _expires_at(ctx, connection, name, traits.valid_until):
            drift["valid_until"] = traits.valid_until
        new = passwords.password if _needs_password(found, name, traits, passwords) else None
        if not drift and new is None:
            return Plan(comment=f"{kind} {name} is already present")
        changed = Traits(**drift, encrypted=traits.encrypted)
        return one_step(
            f"{kind} {name} is set to be updated",
            f"The {kind.lower()} {name} has been updated",
            {name: drift if new is None else drift | {"password": True}},
            lambda: roles.user_update(ctx, name, connection, changed, new),
        )

    identifier(name)
    return once_ready(plan, f"{kind} {name} is set to be created")


def plan_role_removal(ctx: Context, kind: str, name: str, connection: Connection) -> Plan:
    return plan_removal(
        kind,
        name,
        lambda: roles.user_exists(ctx, name, connection),
        lambda: roles.user_remove(ctx, name, connection),
    )


def trait_drift(found: dict[str, Any], traits: Traits) -> dict[str, Any]:
    names = {trait: shown for trait, (_, _, shown) in ABILITIES.items()}
    drift = {
        trait: getattr(traits, trait)
        for trait, shown in (names | {"connlimit": "connections"}).items()
        if getattr(traits, trait) not in (None, found[shown])
    }
    if missing := [group for group in listed(traits.groups) if group not in found["groups"]]:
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


def _expires_at(ctx: Context, connection: Connection, name: str, moment: str) -> bool:
    """Only the server knows what a date means in its time zone."""
    query = f"""
        SELECT 1 FROM pg_roles WHERE rolname = {literal(name)}
        AND coalesce(rolvaliduntil, 'infinity') = {literal(moment)}::timestamptz"""
    return bool(select(ctx, query, connection))
