"""What the PostgreSQL states have in common."""

from typing import Any

from msgspec import Struct

from saltern.modules.postgres.server import Connection, Login, NoDatabaseError
from saltern.ops import Answer, Call
from saltern.registry import Plan, ReadContext
from saltern.states._calls import one_step
from saltern.states._readiness import once_ready

_SECRET_KEYWORDS = ("password", "db_password", "rolepassword")


class Server(Login, frozen=True, kw_only=True):
    maintenance_db: str | None = None

    def client(self, ctx: ReadContext) -> "Client":
        return Client(ctx, self.to(self.maintenance_db))


class Client(Struct, frozen=True):
    """The `postgres.*` functions, for one server."""

    ctx: ReadContext
    server: Connection | Login

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Call:
        given = self.server.given() | {k: v for k, v in kwargs.items() if v is not None}
        secrets = {key: given.pop(key) for key in _SECRET_KEYWORDS if key in given}
        return Call.of(function, *args, **given).with_secrets(self.ctx.contents, **secrets)

    def ask(self, function: str, /, *args: Any, **kwargs: Any) -> tuple[Any, Answer]:
        """Give a function's result, and the expectation that it stays so."""
        question = self.call(function, *args, **kwargs)
        found = answer_to(self.ctx, question)
        return found, question.answering(found)


def answer_to(ctx: ReadContext, question: Call) -> Any:
    secrets = ctx.contents.unseal(question.sealed)
    return ctx.call(question.function, *question.args, **question.kwargs, **secrets)


def plan_creation(kind: str, name: str, call: Call, seen: Answer) -> Plan:
    predicted = f"{kind} {name} is set to be created"
    done = f"The {kind.lower()} {name} has been created"
    return one_step(call, seen, predicted, done, {name: "Present"})


def plan_removal(ctx: ReadContext, kind: str, name: str, exists: Call, remove: Call) -> Plan:
    predicted = f"{kind} {name} is set to be removed"

    def plan() -> Plan:
        found = is_in_database(ctx, exists) if kind == "Extension" else answer_to(ctx, exists)
        if not found:
            return Plan(comment=f"{kind} {name} is not present, so it cannot be removed")
        done = f"{kind} {name} has been removed"
        return one_step(remove, exists.answering(found), predicted, done, {name: "Absent"})

    return once_ready(plan, f"{predicted}, if it is present")


def is_in_database(ctx: ReadContext, exists: Call) -> Any:
    """What was in a database went with it."""
    try:
        return answer_to(ctx, exists)
    except NoDatabaseError:
        return False
