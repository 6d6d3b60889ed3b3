"""Procedural languages in PostgreSQL databases."""

from saltern.modules.postgres.server import Login
from saltern.registry import Plan, ReadContext, state
from saltern.states._calls import one_step
from saltern.states._postgres import Client, plan_removal
from saltern.states._readiness import once_ready


@state("postgres_language.present")
def present(ctx: ReadContext, name: str, maintenance_db: str, login: Login) -> Plan:
    """Keep a language in the database `maintenance_db`.

    Example:
        plperl:
          postgres_language.present:
            - maintenance_db: shop
    """
    client, predicted = (
        Client(ctx, login.to(maintenance_db)),
        f"Language {name} is set to be installed",
    )

    def plan() -> Plan:
        found, seen = client.ask("postgres.language_exists", name)
        if found:
            return Plan(comment=f"Language {name} is already installed")
        create, done = (
            client.call("postgres.language_create", name),
            f"Language {name} has been installed",
        )
        return one_step(create, seen, predicted, done, {name: "Present"})

    return once_ready(plan, predicted)


@state("postgres_language.absent")
def absent(ctx: ReadContext, name: str, maintenance_db: str, login: Login) -> Plan:
    """Remove a language, which no function may use, from the database `maintenance_db`.

    Example:
        plperl:
          postgres_language.absent:
            - maintenance_db: shop
    """
    client = Client(ctx, login.to(maintenance_db))
    exists = client.call("postgres.language_exists", name)
    return plan_removal(
        ctx, "Language", name, exists, client.call("postgres.language_remove", name)
    )
