"""The routes for rollouts. Each needs the permission of the runner that it calls."""

from typing import Literal

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from saltern.api.bodies import reply
from saltern.api.callers import authenticated
from saltern.api.console.acting import body_as, run_on_master

_LISTED = 100


class _Command(msgspec.Struct):
    id: str
    verb: Literal["pause", "resume", "abort", "undo", "release"]


async def list_rollouts(request: Request) -> Response:
    return reply(
        request, await run_on_master(await authenticated(request), "rollout.list", _LISTED)
    )


async def show_rollout(request: Request) -> Response:
    caller, id_ = await authenticated(request), request.query_params.get("id", "")
    return reply(request, await run_on_master(caller, "rollout.status", id_))


async def steer_rollout(request: Request) -> Response:
    """It does not wait for the hosts: the page follows them."""
    caller, command = await authenticated(request), await body_as(request, _Command)
    options = {} if command.verb in ("pause", "resume") else {"wait": False}
    status = await run_on_master(caller, f"rollout.{command.verb}", command.id, **options)
    return reply(request, {"state": status["state"]})
