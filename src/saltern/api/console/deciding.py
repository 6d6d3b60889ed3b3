"""The routes for keys and changed grains. A decision holds only for what the operator was shown."""

from typing import Any, Literal

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from saltern.api.bodies import reply
from saltern.api.callers import Caller, authenticated
from saltern.api.console import shaping
from saltern.api.console.acting import body_as, run_on_master, stamp_of
from saltern.errors import ArgumentError
from saltern.store.keys import SECTIONS, Standing

_ALSO: dict[str, dict[str, bool]] = {
    "accept": {"include_rejected": True, "include_denied": True},
    "reject": {"include_accepted": True},
    "delete": {},
}


class _Key(msgspec.Struct):
    id: str
    fingerprint: str


class _KeyDecision(msgspec.Struct):
    verb: Literal["accept", "reject", "delete"]
    standing: Standing
    keys: list[_Key]


class _Approval(msgspec.Struct):
    id: str
    reviewed: str  # the stamp of the changes that the operator saw


async def list_keys(request: Request) -> Response:
    prints = await run_on_master(await authenticated(request), "key.finger", "*")
    return reply(request, shaping.keys(prints))


async def decide_keys(request: Request) -> Response:
    caller, decision = await authenticated(request), await body_as(request, _KeyDecision)
    match = {SECTIONS[decision.standing]: [key.id for key in decision.keys]}
    prints = [each for key in decision.keys for each in key.fingerprint.split()]
    changed = await run_on_master(
        caller, f"key.{decision.verb}", match, finger=prints, **_ALSO[decision.verb]
    )
    return reply(request, {"changed": [name for names in changed.values() for name in names]})


async def review_grains(request: Request) -> Response:
    caller, name = await authenticated(request), request.query_params.get("id", "")
    changes = await _waiting_changes(caller, name)
    return reply(request, {"changes": changes[name], "stamp": stamp_of(changes)})


async def approve_grains(request: Request) -> Response:
    caller, approval = await authenticated(request), await body_as(request, _Approval)
    changes = await _waiting_changes(caller, approval.id)
    if stamp_of(changes) != approval.reviewed:
        raise ArgumentError("The grains have changed again since the review. Nothing was approved.")
    await run_on_master(caller, "pillar.approve", [approval.id], "list", expect=changes)
    return reply(request, {})


async def _waiting_changes(caller: Caller, name: str) -> Any:
    changes = await run_on_master(caller, "pillar.approve", [name], "list", test=True)
    if name not in changes:
        raise ArgumentError(f"No change of {name} waits for approval.")
    if isinstance(changes[name], str):
        raise ArgumentError(f"Only the master of its own site can approve it. {changes[name]}")
    return changes
