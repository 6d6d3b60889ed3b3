"""What the RabbitMQ states have in common."""

from typing import Any

from msgspec import Struct

from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext
from saltern.states._calls import ask, given, one_step
from saltern.states._readiness import once_ready


class Broker(Struct, frozen=True):
    """The `rabbitmq.*` functions, run as one user."""

    ctx: ReadContext
    runas: str | None = None

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> Call:
        return Call.of(f"rabbitmq.{function}", *args, **given(runas=self.runas, **kwargs))

    def ask(self, function: str, /, *args: Any, **kwargs: Any) -> tuple[Any, Answer]:
        """Give a function's result, and the expectation that it stays so."""
        question = self.call(function, *args, **kwargs)
        found = ask(self.ctx, question)
        return found, question.answering(found)

    def plan_switch(
        self, question: Call, wanted: bool, change: Call, *, kept: str, predicted: str, done: Change
    ) -> Plan:
        """Make the `change` unless the answer to a yes-or-no question is the wanted one."""

        def plan() -> Plan:
            found = ask(self.ctx, question)
            if bool(found) == wanted:
                return Plan(comment=kept)
            seen = question.answering(found)
            return one_step(change, seen, predicted, done.comment, done.changes)

        return once_ready(plan, predicted)
