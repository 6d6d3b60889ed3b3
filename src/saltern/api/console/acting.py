"""What the routes that change something have in common."""

import hashlib
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request

from saltern.api import lowstate
from saltern.api.bodies import read_body, to_json
from saltern.api.callers import Caller
from saltern.client.jobs import value_or_error
from saltern.errors import ArgumentError, CommandError
from saltern.messages.automation import RunRunner, is_wheel
from saltern.messages.jobs import Job, new_jid
from saltern.registry.running import Returned

T = TypeVar("T")


async def body_as(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(await read_body(request), kind)
    except msgspec.ValidationError as error:
        raise ArgumentError(f"The request cannot be read: {error}") from None


async def run_on_master(caller: Caller, function: str, /, *args: Any, **kwargs: Any) -> Any:
    """Run a runner or a wheel function, with the permissions that any client of the API needs."""
    lowstate.check_client(caller.config, "wheel" if is_wheel(function) else "runner")
    returned = await caller.ask(RunRunner(Job(function, list(args), kwargs, new_jid())), Returned)
    try:
        return value_or_error(returned)
    except CommandError as error:
        raise ArgumentError(str(error)) from None


def stamp_of(shown: Any) -> str:
    """The page sends it back with a decision, to prove which data the operator saw."""
    return hashlib.sha256(to_json(shown)).hexdigest()
