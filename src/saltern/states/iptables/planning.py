"""What all the firewall's states share: their table, their reports, and saving."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.modules.iptables.firewall import SavedRules
from saltern.ops import Answer, Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step
from saltern.states._calls import done_if, given
from saltern.states._readiness import once_ready

SUCCESSES = [True, "", None]  # Salt's functions return any other text as an error


class Edit(Struct, frozen=True, kw_only=True):
    """One change to the firewall, and its comments."""

    call: Call
    expect: Answer | None
    predicted: str
    done: str

    def step(self, reported: str | list[str]) -> Step:
        changes = {"locale": reported}
        done = done_if(SUCCESSES, Change(self.done, changes))
        predicted = Change(self.predicted, changes)
        return Step(op=self.call, expect=self.expect, predicted=predicted, done=done)


class Place(ArgumentGroup, frozen=True, kw_only=True):
    """`save` is True for the file that the system loads at boot, or a path."""

    table: str = "filter"
    family: str = "ipv4"
    save: Any = False

    def call(self, function: str, *args: Any) -> Call:
        return Call.of(f"iptables.{function}", self.table, *args, self.family)

    def ask(self, ctx: ReadContext, function: str, *args: Any) -> tuple[Any, Answer]:
        """The answer of a function about this table, and the expectation that it stays so."""
        call = self.call(function, *args)
        answer = ctx.call(call.function, *call.args)
        return answer, call.answering(answer)

    def plan(self, ctx: ReadContext, name: str, observe: Callable[[], Plan]) -> Plan:
        def with_saving() -> Plan:
            plan = observe()
            return Plan([*plan.steps, *self.saving(ctx, bool(plan.steps))], plan.comment)

        return when_installed(name, with_saving)

    def saving(self, ctx: ReadContext, follows_changes: bool) -> list[Step]:
        """Saving is due after a change, and if the file is out of date."""
        if not self.save:
            return []
        filename = None if self.save is True else str(self.save)
        path = SavedRules(ctx, self.family, filename).path
        where = given(filename=filename, family=self.family)
        if not follows_changes and ctx.call("iptables.is_saved", **where):
            return []
        seen = Call.of("iptables.is_saved", **where).answering(False)
        step = Step(
            op=Call.of("iptables.save", **where),
            expect=None if follows_changes else seen,
            predicted=Change(f"The rules would be saved in {path}"),
            done=Change(f"Saved the rules in {path}"),
        )
        return [step]


def when_installed(name: str, plan: Callable[[], Plan]) -> Plan:
    return once_ready(plan, f"iptables needs to be set up for {name}")
