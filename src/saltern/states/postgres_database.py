"""PostgreSQL databases."""

from saltern.errors import StateError
from saltern.modules.postgres.databases import Layout
from saltern.modules.postgres.server import Row, identifier
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import Server, plan_creation, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_database.present")
def present(
    ctx: ReadContext, name: str, layout: Layout, server: Server, owner_recurse: bool = False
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
    client = server.client(ctx)

    def plan() -> Plan:
        databases, seen = client.ask("postgres.db_list")
        if (found := databases.get(name)) is None:
            create = client.call("postgres.db_create", name, **layout.given())
            return plan_creation("Database", name, create, seen)
        if clashes := _fixed_differences(found, layout):
            raise StateError(f"Database {name} was created with {clashes}, which cannot change")
        wanted = {"tablespace": layout.tablespace, "owner": layout.owner}
        drift = {key: new for key, new in wanted.items() if new and new != found[key.title()]}
        if not drift:
            return Plan(comment=f"Database {name} is already present")
        return one_step(
            client.call("postgres.db_alter", name, **drift, owner_recurse=owner_recurse or None),
            seen,
            f"Database {name} exists, but parameters need to be changed",
            f"Parameters for database {name} have been changed",
            {name: "Parameters changed"},
        )

    identifier(name)
    return once_ready(plan, f"Database {name} is set to be created")


@state("postgres_database.absent")
def absent(ctx: ReadContext, name: str, server: Server) -> Plan:
    """Drop a database, with all its data.

    Example:
        scratch:
          postgres_database.absent
    """
    client = server.client(ctx)
    exists = client.call("postgres.db_exists", name)
    return plan_removal(ctx, "Database", name, exists, client.call("postgres.db_remove", name))


def _fixed_differences(found: Row, layout: Layout) -> str:
    def spelling(text: str) -> str:  # "UTF-8" and "utf8" are one encoding
        return "".join(filter(str.isalnum, text.lower()))

    wanted = {"Encoding": layout.encoding, "Collate": layout.lc_collate, "Ctype": layout.lc_ctype}
    return " and ".join(
        f"{key} {found[key]} (not {value})"
        for key, value in wanted.items()
        if value and spelling(value) != spelling(found[key])
    )
