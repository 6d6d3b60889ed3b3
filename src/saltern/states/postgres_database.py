"""PostgreSQL databases."""

from saltern.errors import StateError
from saltern.modules.postgres import databases
from saltern.modules.postgres.databases import Layout
from saltern.modules.postgres.server import Row, identifier
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import Server, one_step, plan_creation, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_database.present")
def present(
    ctx: Context, name: str, layout: Layout, server: Server, owner_recurse: bool = False
) -> Plan:
    """Keep a database. Its `owner` and `tablespace` can change; its encoding and locale cannot.

    With `owner_recurse`, a new owner gets the database's contents too.

    Example:
        shop:
          postgres_database.present:
            - owner: app
            - encoding: UTF8
            - template: template0
    """
    connection = server.connection

    def plan() -> Plan:
        found = databases.db_list(ctx, connection).get(name)
        if found is None:
            return plan_creation(
                "Database", name, lambda: databases.db_create(ctx, name, connection, layout)
            )
        if clashes := _fixed_differences(found, layout):
            raise StateError(f"Database {name} was created with {clashes}, which cannot change")
        tablespace = layout.tablespace if layout.tablespace != found["Tablespace"] else None
        owner = layout.owner if layout.owner != found["Owner"] else None
        if not tablespace and not owner:
            return Plan(comment=f"Database {name} is already present")
        return one_step(
            f"Database {name} exists, but parameters need to be changed",
            f"Parameters for database {name} have been changed",
            {name: "Parameters changed"},
            lambda: databases.db_alter(ctx, name, connection, tablespace, owner, owner_recurse),
        )

    identifier(name)
    return once_ready(plan, f"Database {name} is set to be created")


@state("postgres_database.absent")
def absent(ctx: Context, name: str, server: Server) -> Plan:
    """Drop a database, with all its data.

    Example:
        scratch:
          postgres_database.absent
    """
    return plan_removal(
        "Database",
        name,
        lambda: databases.db_exists(ctx, name, server.connection),
        lambda: databases.db_remove(ctx, name, server.connection),
    )


def _fixed_differences(found: Row, layout: Layout) -> str:
    def spelling(text: str) -> str:  # "UTF-8" and "utf8" are one encoding
        return "".join(filter(str.isalnum, text.lower()))

    wanted = {"Encoding": layout.encoding, "Collate": layout.lc_collate, "Ctype": layout.lc_ctype}
    return " and ".join(
        f"{key} {found[key]} (not {value})"
        for key, value in wanted.items()
        if value and spelling(value) != spelling(found[key])
    )
