"""The routes that preview, start and stop a command."""

import shlex
from typing import Any

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from saltern.api import lowstate
from saltern.api.bodies import reply
from saltern.api.callers import Caller, authenticated
from saltern.api.console.acting import body_as, stamp_of
from saltern.client.jobs import job_for
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.messages.access import StopJob
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Jid, new_jid
from saltern.messages.operator import ListPresence, Publish, Published, Resolve, Resolved

# Any other function would ignore `test=True` or refuse it, and the first of those would run.
HAVE_DRY_RUNS = (
    *("state.apply", "state.highstate", "state.sls", "state.sls_id", "state.top"),
    *("state.single", "state.high", "state.template", "state.template_str", "state.undo"),
)


class _Command(msgspec.Struct):
    target: str
    target_type: str = "glob"
    function: str = ""
    arguments: str = ""
    dry_run: bool = False
    previewed: str = ""  # the stamp of the preview that the operator saw
    offline: list[str] = []  # the hosts that it showed as not connected
    jid: Jid | None = None  # from `job_id`; a repeat with the same one starts nothing


async def preview(request: Request) -> Response:
    caller, command = await authenticated(request), await body_as(request, _Command)
    found = await _resolve(caller, command)
    undecided = set(found.undecided)
    members = await caller.ask(ListPresence(), list[Member]) if undecided else []
    away = {member.id for member in members if not member.connected and not member.syndic}
    hosts = {
        "connected": sorted(found.connected),
        "offline": sorted(set(found.matched) - set(found.connected) | undecided & away),
        "undecided": sorted(undecided - away),
        "unjudged": sorted(found.unjudged),
        "unknown": sorted(found.unknown),
    }
    has_dry_run = command.function in HAVE_DRY_RUNS
    return reply(request, hosts | {"stamp": stamp_of(_meant(found)), "has_dry_run": has_dry_run})


async def job_id(request: Request) -> Response:
    await authenticated(request)
    return reply(request, {"jid": new_jid()})


async def run(request: Request) -> Response:
    caller, command = await authenticated(request), await body_as(request, _Command)
    lowstate.check_client(caller.config, "local_async")
    if not command.function:
        raise ArgumentError("The command lacks a function. Nothing was run.")
    job = job_for(_target(command), command.target_type, command.function, *_arguments(command))
    meant = _meant(await _resolve(caller, command))
    if stamp_of(meant) != command.previewed:
        if command.jid and await _is_stored(caller, command.jid):
            return reply(request, {"jid": command.jid})
        raise ArgumentError(
            "The target now means other hosts than in the preview. Nothing was run."
        )
    order = Publish(job, watch=False, only=meant, withheld=command.offline, jid=command.jid)
    if not (jid := (await caller.ask(order, Published)).jid):
        raise ArgumentError("No host matched the target. Nothing was run.")
    return reply(request, {"jid": jid})


async def stop(request: Request) -> Response:
    caller, order = await authenticated(request), await body_as(request, StopJob)
    lowstate.check_client(caller.config, "local_async")
    sent: Published = await caller.ask(order, Published)
    told = len(sent.minions) - len(sent.unreachable)
    return reply(request, {"told": told, "unreachable": sorted(sent.unreachable)})


def _arguments(command: _Command) -> tuple[list[Any], dict[str, Any]]:
    if command.dry_run and command.function not in HAVE_DRY_RUNS:
        raise ArgumentError(f"{command.function} has no dry run. Nothing was run.")
    try:
        words = shlex.split(command.arguments)
    except ValueError as error:
        raise ArgumentError(f"The arguments cannot be read: {error}") from None
    args, kwargs = parse_arguments(words)
    return args, (kwargs | {"test": True}) if command.dry_run else kwargs


def _target(command: _Command) -> str | list[str]:
    is_list = command.target_type == "list"
    return command.target.replace(",", " ").split() if is_list else command.target


async def _resolve(caller: Caller, command: _Command) -> Resolved:
    found: Resolved = await caller.ask(Resolve(_target(command), command.target_type), Resolved)
    return found


def _meant(found: Resolved) -> list[str]:
    return sorted(found.matched + found.undecided)


async def _is_stored(caller: Caller, jid: str) -> bool:
    return any(job["jid"] == jid for job in await caller.view("jobs.history", jid, limit=1))
