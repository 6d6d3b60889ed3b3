"""The routes that only read. The master cuts each answer down to what the caller may see."""

import asyncio
import time

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from saltern import __version__
from saltern.api.bodies import reply
from saltern.api.callers import authenticated
from saltern.api.console import shaping
from saltern.api.console.account import scope_of
from saltern.api.console.timetable import timetable
from saltern.errors import ArgumentError
from saltern.master.runners.fleet.topology import build_tree
from saltern.messages.hierarchy import Member
from saltern.messages.operator import ListPresence

_PAGE = 30
_SEARCHES = ("text", "minion", "hosts", "outcome", "function", "schedule", "before")


async def fleet(request: Request) -> Response:
    caller = await authenticated(request)
    shaped = shaping.overview((await caller.view("fleet.status"))["minions"])
    return reply(request, shaped | {"is_limited": not scope_of(caller).has_every_minion})


async def topology(request: Request) -> Response:
    caller = await authenticated(request)
    members, status = await asyncio.gather(
        caller.ask(ListPresence(), list[Member]), caller.view("fleet.status")
    )
    tree = shaping.site(build_tree(members), status["minions"])
    return reply(request, tree | {"version": __version__})


async def host(request: Request) -> Response:
    caller, name = await authenticated(request), _required(request, "id")
    status = await caller.view("fleet.status", [name], "list")
    if not (found := status["minions"].get(name)):
        return reply(request, None)
    return reply(
        request,
        found | {"health": shaping.health_of(found), "problems": shaping.problems_of(found)},
    )


async def grains(request: Request) -> Response:
    caller, name = await authenticated(request), _required(request, "id")
    return reply(request, (await caller.view("cache.grains", [name], "list")).get(name))


async def jobs(request: Request) -> Response:
    caller, query = await authenticated(request), request.query_params
    limit = query.get("limit", "")
    size = min(int(limit), _PAGE) if limit.isdecimal() and len(limit) < 4 and int(limit) else _PAGE
    search = {name: query[name] for name in _SEARCHES if query.get(name)}
    if search.get("outcome") not in (None, "failed", "open"):
        raise ArgumentError("An outcome is 'failed' or 'open'")
    if query.get("unscheduled"):
        search["schedule"] = ""
    found = await caller.view("jobs.history", limit=size + 1, **search)
    older = found[size - 1]["jid"] if len(found) > size else None
    return reply(request, {"jobs": found[:size], "older": older})


async def runs(request: Request) -> Response:
    """A host's latest state runs, the oldest first."""
    caller, name = await authenticated(request), _required(request, "minion")
    found = await caller.view("jobs.history", minion=name, function="state.*", limit=_PAGE)
    return reply(request, [job for job in reversed(found) if shaping.is_real_run(job)])


async def job(request: Request) -> Response:
    caller = await authenticated(request)
    jid = _required(request, "id")
    try:
        return reply(request, await caller.view("jobs.digest", jid))
    except ArgumentError as error:
        raise HTTPException(404, str(error)) from None


async def result(request: Request) -> Response:
    caller, name = await authenticated(request), _required(request, "minion")
    found = await caller.view("jobs.result", _required(request, "id"), name)
    return reply(request, shaping.result(found[name]))


async def schedules(request: Request) -> Response:
    caller, name = await authenticated(request), request.query_params.get("minion")
    target = ([name], "list") if name else ()
    listed, status = await asyncio.gather(
        caller.view("schedule.list", *target), caller.view("schedule.status", *target)
    )
    return reply(request, timetable(listed, status, time.time()))


def _required(request: Request, name: str) -> str:
    if not (value := request.query_params.get(name)):
        raise ArgumentError(f"The address lacks its '{name}'")
    return value
