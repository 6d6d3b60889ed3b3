"""Procedural languages, in the database that `maintenance_db` names."""

from saltern.modules.postgres.extensions import installed_extensions
from saltern.modules.postgres.server import Connection, execute, identifier, select
from saltern.registry import ArgumentGroup, Context, execution


class Server(ArgumentGroup, frozen=True, kw_only=True):
    """A `Connection` without its database, which these functions take by position."""

    user: str | None = None
    host: str | None = None
    port: str | None = None
    password: str | None = None
    runas: str | None = None

    def to(self, database: str) -> Connection:
        return Connection(maintenance_db=database, **self.given())


@execution("postgres.language_list", effect="reads")
def language_list(ctx: Context, maintenance_db: str, server: Server) -> dict[str, str]:
    """Give the name of each language of a database, as both key and value.

    Example: salt web01 postgres.language_list shop
    """
    rows = select(ctx, "SELECT lanname FROM pg_language ORDER BY 1", server.to(maintenance_db))
    return {row["lanname"]: row["lanname"] for row in rows}


@execution("postgres.language_exists", effect="reads")
def language_exists(ctx: Context, name: str, maintenance_db: str, server: Server) -> bool:
    """Tell whether a database has a language.

    Example: salt web01 postgres.language_exists plpgsql shop
    """
    return name in language_list(ctx, maintenance_db, server)


@execution("postgres.language_create", effect="writes")
def language_create(ctx: Context, name: str, maintenance_db: str, server: Server) -> bool:
    """Install a language, which is an extension of the same name; False if it is there.

    Example: salt web01 postgres.language_create plperl shop
    """
    if language_exists(ctx, name, maintenance_db, server):
        return False
    return execute(ctx, server.to(maintenance_db), f"CREATE EXTENSION {identifier(name)}")


@execution("postgres.language_remove", effect="writes")
def language_remove(ctx: Context, name: str, maintenance_db: str, server: Server) -> bool:
    """Remove a language that no function uses; False if it is not there.

    Example: salt web01 postgres.language_remove plperl shop
    """
    if not language_exists(ctx, name, maintenance_db, server):
        return False
    connection = server.to(maintenance_db)
    kind = "EXTENSION" if name in installed_extensions(ctx, connection) else "LANGUAGE"
    return execute(ctx, connection, f"DROP {kind} {identifier(name)}")
