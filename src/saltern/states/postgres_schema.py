"""Schemas in PostgreSQL databases."""

from saltern.modules.postgres.server import Login
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import Client, is_in_database
from saltern.states._readiness import once_ready


@state("postgres_schema.present")
def present(
    ctx: ReadContext, dbname: str, name: str, login: Login, owner: str | None = None
) -> Plan:
    """Keep a schema in the database `dbname`. `owner` is for a new schema only.

    Example:
        audit:
          postgres_schema.present:
            - dbname: shop
            - owner: app
    """
    client = Client(ctx, login)
    predicted = f"Schema {name} is set to be created in database {dbname}."

    def plan() -> Plan:
        found, seen = client.ask("postgres.schema_get", dbname, name)
        if found is not None:
            return Plan(comment=f"Schema {name} already exists in database {dbname}")
        create = client.call("postgres.schema_create", dbname, name, owner=owner)
        done = f"Schema {name} has been created in database {dbname}"
        return one_step(create, seen, predicted, done, {name: "Present"})

    return once_ready(plan, predicted)


@state("postgres_schema.absent")
def absent(ctx: ReadContext, dbname: str, name: str, login: Login) -> Plan:
    """Drop a schema, which must be empty.

    Example:
        audit:
          postgres_schema.absent:
            - dbname: shop
    """
    client = Client(ctx, login)
    predicted = f"Schema {name} is set to be removed from database {dbname}"

    def plan() -> Plan:
        exists = client.call("postgres.schema_exists", dbname, name)
        if not (found := is_in_database(ctx, exists)):
            where = f"in database {dbname}"
            return Plan(comment=f"Schema {name} is not present {where}, so it cannot be removed")
        remove = client.call("postgres.schema_remove", dbname, name)
        done = f"Schema {name} has been removed from database {dbname}"
        return one_step(remove, exists.answering(found), predicted, done, {name: "Absent"})

    return once_ready(plan, predicted)
