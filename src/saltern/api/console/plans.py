"""The route that shows a plan. Applying one is an ordinary command."""

from typing import Any

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from saltern.api.bodies import reply
from saltern.api.callers import authenticated
from saltern.api.console import shaping
from saltern.errors import ArgumentError


async def plan(request: Request) -> Response:
    caller = await authenticated(request)
    try:
        found = await caller.view("jobs.plan", request.query_params.get("id", ""))
    except ArgumentError as error:
        raise HTTPException(404, str(error)) from None
    groups = [group | {"states": _states(group["states"])} for group in found["groups"]]
    return reply(request, found | {"groups": groups})


def _states(states: dict[str, Any]) -> list[dict[str, Any]]:
    shaped = shaping.result(states).get("states", [])
    return [
        each | {key: state.get(key) for key in ("name", "mark", "reason", "new_files")}
        for each, state in zip(shaped, states.values(), strict=False)
    ]
