"""PostgreSQL tablespaces."""

from saltern.errors import StateError
from saltern.host import paths
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import Table
from saltern.states._calls import one_step
from saltern.states._postgres import Server, plan_creation, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_tablespace.present")
def present(
    ctx: ReadContext,
    name: str,
    directory: str,
    server: Server,
    options: Table | None = None,
    owner: str | None = None,
) -> Plan:
    """Keep a tablespace in `directory`, which must exist and belong to the server's user.

    Example:
        fast:
          postgres_tablespace.present:
            - directory: /srv/fast
            - options: {random_page_cost: 1.1}
    """
    client = server.client(ctx)
    wanted = {str(key).lower(): value for key, value in (options or {}).items()}

    def plan() -> Plan:
        tablespaces, seen = client.ask("postgres.tablespace_list")
        if (found := tablespaces.get(name)) is None:
            create = client.call(
                "postgres.tablespace_create", name, directory, options=wanted or None, owner=owner
            )
            return plan_creation("Tablespace", name, create, seen)
        if found["Location"] != paths.normpath(directory):
            raise StateError(f"Tablespace {name} is in {found['Location']}, and cannot be moved")
        current = found["Opts"].strip("{}").split(",")
        new_options = {k: v for k, v in wanted.items() if f"{k}={v}" not in current} or None
        new_owner = owner if owner != found["Owner"] else None
        drift = {k: v for k, v in (("owner", new_owner), ("options", new_options)) if v}
        if not drift:
            return Plan(comment=f"Tablespace {name} is already present")
        alter = client.call(
            "postgres.tablespace_alter", name, new_owner=new_owner, set_option=new_options
        )
        what = f"Tablespace {name} {' and '.join(drift)}"
        return one_step(alter, seen, f"{what} to be altered", f"{what} changed", {name: drift})

    return once_ready(plan, f"Tablespace {name} is set to be created")


@state("postgres_tablespace.absent")
def absent(ctx: ReadContext, name: str, server: Server) -> Plan:
    """Drop a tablespace, which must be empty.

    Example:
        fast:
          postgres_tablespace.absent
    """
    client = server.client(ctx)
    exists = client.call("postgres.tablespace_exists", name)
    remove = client.call("postgres.tablespace_remove", name)
    return plan_removal(ctx, "Tablespace", name, exists, remove)
