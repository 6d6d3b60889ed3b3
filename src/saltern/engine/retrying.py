"""The `retry` argument."""

import time
from collections.abc import Callable
from typing import Annotated, Any

from msgspec import Meta, Struct, ValidationError, convert

from saltern.errors import ArgumentError
from saltern.registry import Outcome

Seconds = Annotated[float, Meta(ge=0)]


class Retry(Struct, frozen=True):
    attempts: int = 2
    until: bool = True
    interval: Seconds = 30
    splay: Seconds = 0


def read_retry(value: Any) -> Retry:
    """Anything but a mapping asks for the defaults, as in Salt."""
    if not isinstance(value, dict):
        return Retry()
    try:
        return convert({k: v for k, v in value.items() if v is not None}, Retry, strict=False)
    except ValidationError as error:
        raise ArgumentError(f"'retry' is not valid: {error}") from None


def with_retries(attempt: Callable[[], Outcome], retry: Retry, dry_run: bool) -> Outcome:
    import random

    outcome = attempt()
    if dry_run:
        outcome.comment += (
            f"  The state would be tried up to {retry.attempts} times, {retry.interval:g} seconds "
            f"apart (plus up to {retry.splay:g}), until its result is {retry.until}"
        )
        return outcome
    history = []
    for number in range(1, retry.attempts):
        if outcome.result == retry.until:
            break
        history.append(
            f'Attempt {number}: Returned a result of "{outcome.result}", '
            f'with the following comment: "{outcome.comment}"'
        )
        time.sleep(retry.interval + random.uniform(0, retry.splay))
        outcome = attempt()
    outcome.comment = "\n".join([*history, outcome.comment])
    return outcome
