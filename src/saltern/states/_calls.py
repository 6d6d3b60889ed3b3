"""Calling execution functions from states, where a user's module may supply them."""

from collections.abc import Collection
from typing import Any

from saltern.errors import StateError
from saltern.host.logins import find_logins
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter


def private_call(
    ctx: ReadContext, function: str, keywords: dict[str, Any], secret: Collection[str] = ()
) -> Call:
    """Seal the keywords that `secret` names, and any that holds a URL with a login."""
    sealed = {k: v for k, v in keywords.items() if k in secret or find_logins(str(v))}
    plain = {key: value for key, value in keywords.items() if key not in sealed}
    return Call.of(function, **plain).with_secrets(ctx.contents, **sealed)


def ask(ctx: ReadContext, call: Call) -> Any:
    """Make a call that only reads."""
    return ctx.call(call.function, *call.args, **call.kwargs, **ctx.contents.unseal(call.sealed))


def same_answer(ctx: ReadContext, call: Call) -> Answer:
    """The expectation that a call goes on answering as it does now."""
    return call.answering(ask(ctx, call))


def one_step(call: Call, seen: Answer, predicted: str, done: str, changes: dict[str, Any]) -> Plan:
    """Where Salt's dry run gives no changes, this one gives those of the real run."""
    before, after = Change(predicted, changes), Change(done, changes)
    return Plan([Step(op=call, expect=seen, predicted=before, done=after)])


def set_only(**keywords: Any) -> dict[str, Any]:
    """The keywords that are true. A user's function may not take the others."""
    return {key: value for key, value in keywords.items() if value}


def given(**keywords: Any) -> dict[str, Any]:
    """As `set_only`, but False and 0 are values."""
    return {key: value for key, value in keywords.items() if value is not None and value != ""}


@reporter
def done_if(ctx: ReadContext, answer: Any, successes: list[Any], done: Change) -> Change:
    """For functions that, in Salt, return the text of a failure instead of raising it."""
    if answer not in successes:
        raise StateError(answer if answer and isinstance(answer, str) else f"Failed: {answer!r}")
    return done
