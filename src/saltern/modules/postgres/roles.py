"""Users and groups, which are both roles to PostgreSQL."""

from typing import Any

from saltern.modules.postgres.server import (
    Connection,
    execute,
    identifier,
    literal,
    select,
)
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import Names

# An argument's keyword in SQL, its column in pg_roles, and its name in a listing.
ABILITIES = {
    "superuser": ("SUPERUSER", "rolsuper", "superuser"),
    "inherit": ("INHERIT", "rolinherit", "inherits privileges"),
    "createroles": ("CREATEROLE", "rolcreaterole", "can create roles"),
    "createdb": ("CREATEDB", "rolcreatedb", "can create databases"),
    "login": ("LOGIN", "rolcanlogin", "can login"),
    "replication": ("REPLICATION", "rolreplication", "replication"),
}


class Traits(ArgumentGroup, frozen=True, kw_only=True):
    """What a role is to be like. None leaves a trait as it is."""

    superuser: bool | None = None
    inherit: bool | None = None
    createroles: bool | None = None
    createdb: bool | None = None
    login: bool | None = None
    replication: bool | None = None
    connlimit: int | None = None
    valid_until: str | None = None
    groups: Names = ()
    encrypted: Any = None


@execution("postgres.user_list", effect="reads")
def user_list(
    ctx: Context, connection: Connection, return_password: bool = False
) -> dict[str, dict[str, Any]]:
    """Describe every role. `return_password` adds the hash, which only a superuser may read.

    Example: salt db01 postgres.user_list
    """
    import json

    query = f"""
        SELECT r.*, rolvaliduntil::timestamp(0) AS expiry,
            {"(SELECT rolpassword FROM pg_authid WHERE oid = r.oid)" if return_password else "''"}
            AS hash,
            (SELECT json_agg(DISTINCT pg_get_userbyid(roleid)) FROM pg_auth_members
             WHERE member = r.oid) AS groups
        FROM pg_roles r"""
    return {
        row["rolname"]: {
            **{shown: row[column] == "t" for _, column, shown in ABILITIES.values()},
            "can update system catalogs": None,
            "connections": int(row["rolconnlimit"]),
            "expiry time": None if row["expiry"] in ("", "infinity") else row["expiry"],
            "defaults variables": row["rolconfig"],
            **({"password": row["hash"]} if return_password else {}),
            "groups": json.loads(row["groups"] or "[]"),
        }
        for row in select(ctx, query, connection)
    }


@execution("postgres.role_get", effect="reads")
def role_get(
    ctx: Context, name: str, connection: Connection, return_password: bool = False
) -> dict[str, Any] | None:
    """Describe one role; None if there is no such role.

    Example: salt db01 postgres.role_get app
    """
    return user_list(ctx, connection, return_password).get(name)


@execution("postgres.user_exists", effect="reads")
def user_exists(ctx: Context, name: str, connection: Connection) -> bool:
    """Tell whether a role exists.

    Example: salt db01 postgres.user_exists app
    """
    return name in user_list(ctx, connection)


@execution("postgres.user_expires_at", effect="reads")
def user_expires_at(ctx: Context, name: str, moment: str, connection: Connection) -> bool:
    """Tell whether a role's password expires at this moment, read in the server's time zone.

    Example: salt db01 postgres.user_expires_at app '2040-01-01 12:00'
    """
    query = f"""
        SELECT 1 FROM pg_roles WHERE rolname = {literal(name)}
        AND coalesce(rolvaliduntil, 'infinity') = {literal(moment)}::timestamptz"""
    return bool(select(ctx, query, connection))


@execution("postgres.user_create", effect="writes")
def user_create(
    ctx: Context, username: str, connection: Connection, traits: Traits, rolepassword: Any = None
) -> bool:
    """Create a role that can log in. It takes the arguments of the state postgres_user.present.

    Example: salt db01 postgres.user_create app createdb=True groups=readers
    """
    return define_role(ctx, connection, "CREATE USER", username, traits, rolepassword)


@execution("postgres.group_create", effect="writes")
def group_create(
    ctx: Context, groupname: str, connection: Connection, traits: Traits, rolepassword: Any = None
) -> bool:
    """Create a role that cannot log in.

    Example: salt db01 postgres.group_create readers
    """
    return define_role(ctx, connection, "CREATE ROLE", groupname, traits, rolepassword)


@execution("postgres.user_update", effect="writes")
def user_update(
    ctx: Context, username: str, connection: Connection, traits: Traits, rolepassword: Any = None
) -> bool:
    """Change the given traits of a role. `rolepassword=False` removes its password.

    Example: salt db01 postgres.user_update app connlimit=20
    """
    return define_role(ctx, connection, "ALTER ROLE", username, traits, rolepassword)


@execution("postgres.group_update", effect="writes")
def group_update(
    ctx: Context, groupname: str, connection: Connection, traits: Traits, rolepassword: Any = None
) -> bool:
    """Change the given traits of a group.

    Example: salt db01 postgres.group_update readers inherit=False
    """
    return user_update(ctx, groupname, connection, traits, rolepassword)


@execution("postgres.user_remove", effect="writes")
def user_remove(ctx: Context, username: str, connection: Connection) -> bool:
    """Drop a role.

    Example: salt db01 postgres.user_remove app
    """
    return execute(ctx, connection, f"DROP ROLE {identifier(username)}")


@execution("postgres.group_remove", effect="writes")
def group_remove(ctx: Context, groupname: str, connection: Connection) -> bool:
    """Drop a group.

    Example: salt db01 postgres.group_remove readers
    """
    return user_remove(ctx, groupname, connection)


def define_role(
    ctx: Context, connection: Connection, command: str, name: str, traits: Traits, password: Any
) -> bool:
    role = identifier(name)
    clauses = [
        keyword if wanted else f"NO{keyword}"
        for trait, (keyword, _, _) in ABILITIES.items()
        if (wanted := getattr(traits, trait)) is not None
    ]
    if traits.connlimit is not None:
        clauses.append(f"CONNECTION LIMIT {traits.connlimit}")
    if traits.valid_until:
        clauses.append(f"VALID UNTIL {literal(traits.valid_until)}")
    if password is False:
        clauses.append("PASSWORD NULL")
    elif password not in (None, ""):
        from saltern.modules.postgres.passwords import stored_form

        clauses.append(f"PASSWORD {literal(stored_form(name, str(password), traits.encrypted))}")
    definition = [" ".join([command, role, *clauses])] if clauses or "CREATE" in command else []
    grants = (f"GRANT {identifier(group)} TO {role}" for group in traits.groups)
    return execute(ctx, connection, *definition, *grants)
