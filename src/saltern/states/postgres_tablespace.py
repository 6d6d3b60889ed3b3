"""PostgreSQL tablespaces."""

import os
from typing import Any

from saltern.errors import StateError
from saltern.modules.postgres import tablespaces
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import Server, one_step, plan_creation, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_tablespace.present")
def present(
    ctx: Context,
    name: str,
    directory: str,
    server: Server,
    options: Any = None,
    owner: str | None = None,
) -> Plan:
    """Keep a tablespace in `directory`, which must exist and belong to the server's user.

    Example:
        fast:
          postgres_tablespace.present:
            - directory: /srv/fast
            - options: {random_page_cost: 1.1}
    """
    connection, wanted = server.connection, tablespaces.read_options(options)

    def create() -> None:
        tablespaces.tablespace_create(ctx, name, directory, connection, wanted, owner)

    def plan() -> Plan:
        found = tablespaces.tablespace_list(ctx, connection).get(name)
        if found is None:
            return plan_creation("Tablespace", name, create)
        if found["Location"] != os.path.normpath(directory):
            raise StateError(f"Tablespace {name} is in {found['Location']}, and cannot be moved")
        current = found["Opts"].strip("{}").split(",")
        new_options = {k: v for k, v in wanted.items() if f"{k}={v}" not in current}
        new_owner = owner if owner != found["Owner"] else None
        drift = {k: v for k, v in (("owner", new_owner), ("options", new_options)) if v}
        if not drift:
            return Plan(comment=f"Tablespace {name} is already present")
        what = f"Tablespace {name} {' and '.join(drift)}"
        return one_step(
            f"{what} to be altered",
            f"{what} changed",
            {name: drift},
            lambda: tablespaces.tablespace_alter(
                ctx, name, connection, new_owner=new_owner, set_option=new_options
            ),
        )

    return once_ready(plan, f"Tablespace {name} is set to be created")


@state("postgres_tablespace.absent")
def absent(ctx: Context, name: str, server: Server) -> Plan:
    """Drop a tablespace, which must be empty.

    Example:
        fast:
          postgres_tablespace.absent
    """
    return plan_removal(
        "Tablespace",
        name,
        lambda: tablespaces.tablespace_exists(ctx, name, server.connection),
        lambda: tablespaces.tablespace_remove(ctx, name, server.connection),
    )
