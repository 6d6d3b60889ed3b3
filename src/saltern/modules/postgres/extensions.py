"""Extensions, in the database that `maintenance_db` names."""

from saltern.dialect.versions import version_key
from saltern.modules.postgres.server import Connection, Row, execute, identifier, literal, select
from saltern.registry import Context, execution


@execution("postgres.available_extensions", effect="reads")
def available_extensions(ctx: Context, connection: Connection) -> dict[str, Row]:
    """Describe the extensions that the server could install.

    Example: salt db01 postgres.available_extensions
    """
    rows = select(ctx, "SELECT * FROM pg_available_extensions()", connection)
    return {row["name"]: row for row in rows}


@execution("postgres.installed_extensions", effect="reads")
def installed_extensions(ctx: Context, connection: Connection) -> dict[str, Row]:
    """Describe the extensions that a database has.

    Example: salt db01 postgres.installed_extensions maintenance_db=shop
    """
    query = """
        SELECT e.*, nspname AS schema_name
        FROM pg_extension e JOIN pg_namespace n ON n.oid = extnamespace"""
    return {row["extname"]: row for row in select(ctx, query, connection)}


@execution("postgres.get_available_extension", effect="reads")
def get_available_extension(ctx: Context, name: str, connection: Connection) -> Row | None:
    """Describe an extension that the server could install; None if it could not.

    Example: salt db01 postgres.get_available_extension hstore
    """
    return available_extensions(ctx, connection).get(name)


@execution("postgres.get_installed_extension", effect="reads")
def get_installed_extension(ctx: Context, name: str, connection: Connection) -> Row | None:
    """Describe an extension of a database; None if it is not installed.

    Example: salt db01 postgres.get_installed_extension hstore maintenance_db=shop
    """
    return installed_extensions(ctx, connection).get(name)


@execution("postgres.is_available_extension", effect="reads")
def is_available_extension(ctx: Context, name: str, connection: Connection) -> bool:
    """Tell whether the server could install an extension.

    Example: salt db01 postgres.is_available_extension hstore
    """
    return name in available_extensions(ctx, connection)


@execution("postgres.is_installed_extension", effect="reads")
def is_installed_extension(ctx: Context, name: str, connection: Connection) -> bool:
    """Tell whether a database has an extension.

    Example: salt db01 postgres.is_installed_extension hstore maintenance_db=shop
    """
    return name in installed_extensions(ctx, connection)


@execution("postgres.create_extension", effect="writes", unsupported=("from_version",))
def create_extension(
    ctx: Context,
    name: str,
    connection: Connection,
    if_not_exists: bool | None = None,
    schema: str | None = None,
    ext_version: str | None = None,
) -> bool:
    """Install an extension or, if it is there, move it to `schema` and update it to `ext_version`.

    Example: salt db01 postgres.create_extension hstore maintenance_db=shop
    """
    found = get_installed_extension(ctx, name, connection)
    return execute(ctx, connection, *extension_statements(name, found, schema, ext_version))


@execution("postgres.drop_extension", effect="writes")
def drop_extension(
    ctx: Context,
    name: str,
    connection: Connection,
    if_exists: bool | None = None,
    restrict: bool | None = None,
    cascade: bool | None = None,
) -> bool:
    """Remove an extension; with `cascade` and without `restrict`, whatever depends on it too.

    Example: salt db01 postgres.drop_extension hstore maintenance_db=shop
    """
    command = "DROP EXTENSION" if if_exists is False else "DROP EXTENSION IF EXISTS"
    reach = "CASCADE" if cascade and not restrict else "RESTRICT"
    return execute(ctx, connection, f"{command} {identifier(name)} {reach}")


def extension_statements(
    name: str, found: Row | None, schema: str | None, version: str | None
) -> list[str]:
    extension = identifier(name)
    if found is None:
        placed = f" SCHEMA {identifier(schema)}" if schema else ""
        pinned = f" VERSION {literal(version)}" if version else ""
        return [f"CREATE EXTENSION IF NOT EXISTS {extension}{placed}{pinned}"]
    statements = []
    if schema and found["extrelocatable"] == "t" and found["schema_name"] != schema:
        statements.append(f"ALTER EXTENSION {extension} SET SCHEMA {identifier(schema)}")
    if version and version_key(found["extversion"]) < version_key(version):
        statements.append(f"ALTER EXTENSION {extension} UPDATE TO {literal(version)}")
    return statements
