"""Calls of execution functions whose arguments may be secret."""

from collections.abc import Collection
from typing import Any

from saltern.host.logins import find_logins
from saltern.ops import Answer, Call
from saltern.registry import ReadContext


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


def set_only(**keywords: Any) -> dict[str, Any]:
    """A user's module may lack the arguments that a state has no value for."""
    return {key: value for key, value in keywords.items() if value}
