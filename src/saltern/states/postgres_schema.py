"""Schemas in PostgreSQL databases."""

from saltern.modules.postgres import databases
from saltern.modules.postgres.server import Login
from saltern.registry import Context, state
from saltern.registry.legacy import Plan
from saltern.states._postgres import is_in_database, one_step
from saltern.states._readiness import once_ready


@state("postgres_schema.present")
def present(ctx: Context, dbname: str, name: str, login: Login, owner: str | None = None) -> Plan:
    """Keep a schema in the database `dbname`. `owner` is for a new schema only.

    Example:
        audit:
          postgres_schema.present:
            - dbname: shop
            - owner: app
    """
    predicted = f"Schema {name} is set to be created in database {dbname}."

    def plan() -> Plan:
        if databases.schema_exists(ctx, dbname, name, login):
            return Plan(comment=f"Schema {name} already exists in database {dbname}")
        return one_step(
            predicted,
            f"Schema {name} has been created in database {dbname}",
            {name: "Present"},
            lambda: databases.schema_create(ctx, dbname, name, login, owner),
        )

    return once_ready(plan, predicted)


@state("postgres_schema.absent")
def absent(ctx: Context, dbname: str, name: str, login: Login) -> Plan:
    """Drop a schema, which must be empty.

    Example:
        audit:
          postgres_schema.absent:
            - dbname: shop
    """
    predicted = f"Schema {name} is set to be removed from database {dbname}"

    def plan() -> Plan:
        if not is_in_database(lambda: databases.schema_exists(ctx, dbname, name, login)):
            where = f"in database {dbname}"
            return Plan(comment=f"Schema {name} is not present {where}, so it cannot be removed")
        return one_step(
            predicted,
            f"Schema {name} has been removed from database {dbname}",
            {name: "Absent"},
            lambda: databases.schema_remove(ctx, dbname, name, login),
        )

    return once_ready(plan, predicted)
