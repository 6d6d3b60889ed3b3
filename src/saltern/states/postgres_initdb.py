"""PostgreSQL's data directories. On Debian, `postgres_cluster` makes them."""

from saltern.modules.postgres.datadir import Initial
from saltern.ops import Call
from saltern.registry import Plan, ReadContext, state
from saltern.registry.types import AbsolutePath
from saltern.states._calls import ask, given, one_step


@state("postgres_initdb.present")
def present(
    ctx: ReadContext, name: AbsolutePath, initial: Initial, password: str | None = None
) -> Plan:
    """Make a data directory with initdb, run by `runas`. One that exists is left as it is.

    Example:
        /var/lib/pgsql/data:
          postgres_initdb.present:
            - auth: peer
            - checksums: true
    """
    title, question = f"Postgres data directory {name}", Call.of("postgres.datadir_exists", name)
    if found := ask(ctx, question):
        return Plan(comment=f"{title} is already present")
    create = Call.of("postgres.datadir_init", name, **initial.given())
    return one_step(
        create.with_secrets(ctx.contents, **given(password=password)),
        question.answering(found),
        f"{title} is set to be initialized",
        f"{title} has been initialized",
        {name: "Present"},
    )
