"""Databases, and the schemas in them."""

from msgspec.structs import replace

from saltern.modules.postgres.server import (
    Connection,
    Login,
    Row,
    by_name,
    execute,
    identifier,
    literal,
    select,
)
from saltern.registry import ArgumentGroup, Context, execution

# What users made: not the catalogs, the members of extensions, or sequences that follow a table.
_USERS_OBJECTS = """
    SELECT replace(upper((pg_identify_object(o.class, o.id, 0)).type), 'COMPOSITE ', '') AS kind,
        (pg_identify_object(o.class, o.id, 0)).identity AS name
    FROM (
        SELECT tableoid, oid, oid FROM pg_namespace
        UNION ALL SELECT tableoid, oid, relnamespace FROM pg_class
            WHERE relkind IN ('r', 'p', 'v', 'm', 'f', 'S')
        UNION ALL SELECT tableoid, oid, pronamespace FROM pg_proc
    ) o (class, id, space) JOIN pg_namespace n ON n.oid = o.space
    WHERE nspname !~ '^pg_' AND nspname <> 'information_schema' AND NOT EXISTS (
        SELECT FROM pg_depend WHERE classid = o.class AND objid = o.id
            AND (deptype IN ('e', 'i') OR deptype = 'a' AND refobjsubid > 0 AND EXISTS (
                SELECT FROM pg_class WHERE oid = o.id AND relkind = 'S')))"""


class Layout(ArgumentGroup, frozen=True, kw_only=True):
    tablespace: str | None = None
    encoding: str | None = None
    lc_collate: str | None = None
    lc_ctype: str | None = None
    owner: str | None = None
    template: str | None = None


@execution("postgres.db_list", effect="reads")
def db_list(ctx: Context, connection: Connection) -> dict[str, Row]:
    """Describe every database.

    Example: salt db01 postgres.db_list
    """
    query = """
        SELECT datname, pg_get_userbyid(datdba) AS "Owner",
            pg_encoding_to_char(encoding) AS "Encoding", datcollate AS "Collate",
            datctype AS "Ctype", datacl AS "Access privileges", spcname AS "Tablespace"
        FROM pg_database JOIN pg_tablespace t ON t.oid = dattablespace"""
    return by_name(select(ctx, query, connection), "datname")


@execution("postgres.db_exists", effect="reads")
def db_exists(ctx: Context, name: str, connection: Connection) -> bool:
    """Tell whether a database exists.

    Example: salt db01 postgres.db_exists shop
    """
    return name in db_list(ctx, connection)


@execution("postgres.db_create", effect="writes")
def db_create(ctx: Context, name: str, connection: Connection, layout: Layout) -> bool:
    """Create a database. It takes the arguments of the state postgres_database.present.

    Example: salt db01 postgres.db_create shop owner=app encoding=UTF8
    """
    names = {"OWNER": layout.owner, "TEMPLATE": layout.template, "TABLESPACE": layout.tablespace}
    texts = {
        "ENCODING": layout.encoding,
        "LC_COLLATE": layout.lc_collate,
        "LC_CTYPE": layout.lc_ctype,
    }
    clauses = [f"{key} {identifier(value)}" for key, value in names.items() if value]
    clauses += [f"{key} {literal(value)}" for key, value in texts.items() if value]
    statement = " ".join(["CREATE DATABASE", identifier(name), *clauses])
    return execute(ctx, connection, statement, atomic=False)


@execution("postgres.db_alter", effect="writes")
def db_alter(
    ctx: Context,
    name: str,
    connection: Connection,
    tablespace: str | None = None,
    owner: str | None = None,
    owner_recurse: bool = False,
) -> bool:
    """Move a database or change its owner; with `owner_recurse`, that of its contents too.

    Example: salt db01 postgres.db_alter shop owner=app
    """
    if owner and owner_recurse:
        owner_to(ctx, name, owner, connection)
    changes = {"OWNER TO": owner, "SET TABLESPACE": tablespace}
    statements = (
        f"ALTER DATABASE {identifier(name)} {change} {identifier(value)}"
        for change, value in changes.items()
        if value
    )
    return execute(ctx, connection, *statements, atomic=False)


@execution("postgres.db_remove", effect="writes")
def db_remove(ctx: Context, name: str, connection: Connection) -> bool:
    """Drop a database.

    Example: salt db01 postgres.db_remove shop
    """
    return execute(ctx, connection, f"DROP DATABASE {identifier(name)}", atomic=False)


@execution("postgres.owner_to", effect="writes")
def owner_to(ctx: Context, dbname: str, ownername: str, connection: Connection) -> bool:
    """Give a role the schemas, tables, views, sequences and functions of a database.

    Example: salt db01 postgres.owner_to shop app
    """
    inside, owner = replace(connection, maintenance_db=dbname), identifier(ownername)
    objects = select(ctx, _USERS_OBJECTS, inside)
    return execute(
        ctx, inside, *(f"ALTER {o['kind']} {o['name']} OWNER TO {owner}" for o in objects)
    )


@execution("postgres.schema_list", effect="reads")
def schema_list(ctx: Context, dbname: str, login: Login) -> dict[str, Row]:
    """Give the owner and access list of each schema in a database.

    The schema functions take `db_user`, `db_password`, `db_host` and `db_port`, and run as `user`.

    Example: salt db01 postgres.schema_list shop
    """
    query = "SELECT nspname, pg_get_userbyid(nspowner) AS owner, nspacl AS acl FROM pg_namespace"
    return by_name(select(ctx, query, login.to(dbname)), "nspname")


@execution("postgres.schema_get", effect="reads")
def schema_get(ctx: Context, dbname: str, name: str, login: Login) -> Row | None:
    """Describe one schema; None if there is no such schema.

    Example: salt db01 postgres.schema_get shop public
    """
    return schema_list(ctx, dbname, login).get(name)


@execution("postgres.schema_exists", effect="reads")
def schema_exists(ctx: Context, dbname: str, name: str, login: Login) -> bool:
    """Tell whether a database has a schema.

    Example: salt db01 postgres.schema_exists shop audit
    """
    return name in schema_list(ctx, dbname, login)


@execution("postgres.schema_create", effect="writes")
def schema_create(
    ctx: Context, dbname: str, name: str, login: Login, owner: str | None = None
) -> bool:
    """Create a schema.

    Example: salt db01 postgres.schema_create shop audit owner=app
    """
    owned = f" AUTHORIZATION {identifier(owner)}" if owner else ""
    return execute(ctx, login.to(dbname), f"CREATE SCHEMA {identifier(name)}{owned}")


@execution("postgres.schema_remove", effect="writes")
def schema_remove(ctx: Context, dbname: str, name: str, login: Login) -> bool:
    """Drop an empty schema.

    Example: salt db01 postgres.schema_remove shop audit
    """
    return execute(ctx, login.to(dbname), f"DROP SCHEMA {identifier(name)}")
