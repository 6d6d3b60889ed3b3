"""Extensions of PostgreSQL databases."""

from saltern.modules.postgres.extensions import extension_statements
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import Server, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_extension.present", unsupported=("from_version",))
def present(
    ctx: ReadContext,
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
    client = server.client(ctx)

    def plan() -> Plan:
        found, seen = client.ask("postgres.get_installed_extension", name)
        if not extension_statements(name, found, schema, ext_version):
            return Plan(comment=f"Extension {name} is already present")
        verb = "upgraded" if found else "installed"
        wanted = {"if_not_exists": if_not_exists, "schema": schema, "ext_version": ext_version}
        return one_step(
            client.call("postgres.create_extension", name=name, **wanted),
            seen,
            f"Extension {name} is set to be {verb}",
            f"The extension {name} has been {verb}",
            {name: verb.capitalize()},
        )

    return once_ready(plan, f"Extension {name} is set to be installed")


@state("postgres_extension.absent")
def absent(
    ctx: ReadContext,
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
    client = server.client(ctx)
    exists = client.call("postgres.is_installed_extension", name)
    remove = client.call(
        "postgres.drop_extension", name, if_exists=if_exists, restrict=restrict, cascade=cascade
    )
    return plan_removal(ctx, "Extension", name, exists, remove)
