"""Extensions of PostgreSQL databases."""

from saltern.modules.postgres import extensions
from saltern.modules.postgres.server import execute
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import Server, is_in_database, one_step, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_extension.present", unsupported=("from_version",))
def present(
    ctx: Context,
    name: str,
    server: Server,
    if_not_exists: bool | None = None,
    schema: str | None = None,
    ext_version: str | None = None,
) -> Plan:
    """Keep an extension in the database `maintenance_db`, in `schema`, at `ext_version` or later.

    Example:
        hstore:
          postgres_extension.present:
            - maintenance_db: shop
    """

    def plan() -> Plan:
        found = extensions.get_installed_extension(ctx, name, server.connection)
        statements = extensions.extension_statements(name, found, schema, ext_version)
        if not statements:
            return Plan(comment=f"Extension {name} is already present")
        verb = "upgraded" if found else "installed"
        return one_step(
            f"Extension {name} is set to be {verb}",
            f"The extension {name} has been {verb}",
            {name: verb.capitalize()},
            lambda: execute(ctx, server.connection, *statements),
        )

    return once_ready(plan, f"Extension {name} is set to be installed")


@state("postgres_extension.absent")
def absent(
    ctx: Context,
    name: str,
    server: Server,
    if_exists: bool | None = None,
    restrict: bool | None = None,
    cascade: bool | None = None,
) -> Plan:
    """Remove an extension; with `cascade`, whatever depends on it too.

    Example:
        hstore:
          postgres_extension.absent:
            - maintenance_db: shop
    """
    connection = server.connection
    return plan_removal(
        "Extension",
        name,
        lambda: is_in_database(lambda: extensions.is_installed_extension(ctx, name, connection)),
        lambda: extensions.drop_extension(ctx, name, connection, if_exists, restrict, cascade),
    )
