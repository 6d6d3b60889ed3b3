"""The routes for keys and commands. They make the same calls as any other client of the API."""

import hashlib
import shlex
from typing import Any, Literal, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from saltern.api import lowstate
from saltern.api.bodies import read_body, reply
from saltern.api.callers import Caller, authenticated
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.messages.operator import Resolve, Resolved

T = TypeVar("T")

# Any other function would ignore `test=True` or refuse it, and the first of those would run.
HAVE_DRY_RUNS = (
    *("state.apply", "state.highstate", "state.sls", "state.sls_id", "state.top"),
    *("state.single", "state.high", "state.template", "state.template_str"),
)
_PENDING, _DENIED = "minions_pre", "minions_denied"


class _Decision(msgspec.Struct):
    id: str
    fingerprint: str  # the one that the operator saw
    verb: Literal["accept", "reject"]


class _Command(msgspec.Struct):
    target: str
    target_type: str = "glob"
    function: str = ""
    arguments: str = ""
    dry_run: bool = False
    previewed: str = ""  # the stamp of the preview that the operator saw


async def pending_keys(request: Request) -> Response:
    caller = await authenticated(request)
    listed = await _wheel(caller, "key.list_all")
    names = [*listed.get(_PENDING, []), *listed.get(_DENIED, [])]
    prints = await _wheel(caller, "key.finger", match=names) if names else {}
    return reply(request, {"pending": prints.get(_PENDING, {}), "denied": prints.get(_DENIED, {})})


async def decide_key(request: Request) -> Response:
    caller, decision = await authenticated(request), await _body(request, _Decision)
    prints = await _wheel(caller, "key.finger", match=[decision.id])
    if prints.get(_PENDING, {}).get(decision.id) != decision.fingerprint:
        raise ArgumentError(f"That key of {decision.id} is no longer pending. Nothing was changed.")
    match = {_PENDING: [decision.id]}
    return reply(request, await _wheel(caller, f"key.{decision.verb}", match=match))


async def preview(request: Request) -> Response:
    caller, command = await authenticated(request), await _body(request, _Command)
    found = await _resolve(caller, command)
    hosts = {
        "connected": sorted(found.connected),
        "offline": sorted(set(found.matched) - set(found.connected)),
        "undecided": sorted(found.undecided),
        "unjudged": sorted(found.unjudged),
    }
    has_dry_run = command.function in HAVE_DRY_RUNS
    return reply(request, hosts | {"stamp": _stamp(found), "has_dry_run": has_dry_run})


async def run(request: Request) -> Response:
    caller, command = await authenticated(request), await _body(request, _Command)
    args, kwargs = _arguments(command)
    chunk: dict[str, Any] = {
        "client": "local_async",
        "tgt": _target(command),
        "tgt_type": command.target_type,
    }
    chunk |= {"fun": command.function, "arg": args, "kwarg": kwargs}
    if _stamp(await _resolve(caller, command)) != command.previewed:
        raise ArgumentError(
            "The target now means other hosts than in the preview. Nothing was run."
        )
    (started,) = await lowstate.run(caller, chunk)
    if not started.get("jid"):
        raise ArgumentError("No host matched the target. Nothing was run.")
    return reply(request, {"jid": started["jid"]})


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


def _stamp(found: Resolved) -> str:
    return hashlib.sha256("\n".join(sorted(found.matched + found.undecided)).encode()).hexdigest()


async def _wheel(caller: Caller, function: str, **arguments: Any) -> Any:
    (answer,) = await lowstate.run(caller, {"client": "wheel", "fun": function, **arguments})
    if not answer["data"]["success"]:
        raise ArgumentError(str(answer["data"]["return"]))
    return answer["data"]["return"]


async def _body(request: Request, kind: type[T]) -> T:
    try:
        return msgspec.convert(await read_body(request), kind)
    except msgspec.ValidationError as error:
        raise ArgumentError(f"The request cannot be read: {error}") from None
