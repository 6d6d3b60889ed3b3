"""Calling execution functions as Salt's states do, since a user's module may supply them."""

from typing import Any

from saltern.errors import StateError
from saltern.registry import Change, ReadContext, reporter


def given(**keywords: Any) -> dict[str, Any]:
    """The keywords that are set. A user's function may not take the others."""
    return {key: value for key, value in keywords.items() if value is not None and value != ""}


@reporter
def done_if(ctx: ReadContext, answer: Any, successes: list[Any], done: Change) -> Change:
    """For functions that, in Salt, return the text of a failure instead of raising it."""
    if answer not in successes:
        raise StateError(answer if answer and isinstance(answer, str) else f"Failed: {answer!r}")
    return done
