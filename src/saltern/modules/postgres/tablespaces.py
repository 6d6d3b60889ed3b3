"""Tablespaces."""

from saltern.modules.postgres.server import (
    Connection,
    Row,
    by_name,
    execute,
    identifier,
    literal,
    select,
)
from saltern.registry import Context, execution
from saltern.registry.types import Names, Table


@execution("postgres.tablespace_list", effect="reads")
def tablespace_list(ctx: Context, connection: Connection) -> dict[str, Row]:
    """Describe every tablespace.

    Example: salt db01 postgres.tablespace_list
    """
    query = """
        SELECT spcname, pg_get_userbyid(spcowner) AS "Owner", spcacl AS "ACL",
            spcoptions AS "Opts", pg_tablespace_location(oid) AS "Location"
        FROM pg_tablespace"""
    return by_name(select(ctx, query, connection), "spcname")


@execution("postgres.tablespace_exists", effect="reads")
def tablespace_exists(ctx: Context, name: str, connection: Connection) -> bool:
    """Tell whether a tablespace exists.

    Example: salt db01 postgres.tablespace_exists fast
    """
    return name in tablespace_list(ctx, connection)


@execution("postgres.tablespace_create", effect="writes")
def tablespace_create(
    ctx: Context,
    name: str,
    location: str,
    connection: Connection,
    options: Table | None = None,
    owner: str | None = None,
) -> bool:
    """Create a tablespace in a folder that the server's user owns.

    Example: salt db01 postgres.tablespace_create fast /srv/fast owner=app
    """
    owned = f" OWNER {identifier(owner)}" if owner else ""
    tuned = f" WITH ({_assignments(options)})" if options else ""
    statement = f"CREATE TABLESPACE {identifier(name)}{owned} LOCATION {literal(location)}{tuned}"
    return execute(ctx, connection, statement, atomic=False)


@execution("postgres.tablespace_alter", effect="writes")
def tablespace_alter(
    ctx: Context,
    name: str,
    connection: Connection,
    new_name: str | None = None,
    new_owner: str | None = None,
    set_option: Table | None = None,
    reset_option: Names = (),
) -> bool:
    """Change a tablespace's name, owner or options.

    Example: salt db01 postgres.tablespace_alter fast set_option='{seq_page_cost: 0.5}'
    """
    changes = [
        new_owner and f"OWNER TO {identifier(new_owner)}",
        set_option and f"SET ({_assignments(set_option)})",
        reset_option and f"RESET ({', '.join(map(identifier, reset_option))})",
        new_name and f"RENAME TO {identifier(new_name)}",
    ]
    statements = (f"ALTER TABLESPACE {identifier(name)} {each}" for each in changes if each)
    return execute(ctx, connection, *statements)


@execution("postgres.tablespace_remove", effect="writes")
def tablespace_remove(ctx: Context, name: str, connection: Connection) -> bool:
    """Drop an empty tablespace.

    Example: salt db01 postgres.tablespace_remove fast
    """
    return execute(ctx, connection, f"DROP TABLESPACE {identifier(name)}", atomic=False)


def _assignments(options: Table) -> str:
    return ", ".join(f"{identifier(str(k).lower())} = {literal(v)}" for k, v in options.items())
