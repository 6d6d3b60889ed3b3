"""The changes of grains that an operator's job names, and applying them to approved claims."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from saltern.dialect.keypath import parent_of, set_path, traverse
from saltern.messages.approval import APPROVED, Approved, Claim, Grant
from saltern.messages.automation import REACTOR_USER
from saltern.messages.codec import pack, unpack, unpack_value
from saltern.messages.jobs import Job
from saltern.messages.peers import asking_minion
from saltern.store.jobs import JobRecord
from saltern.store.minions import MinionStore

MAX_GRANTS = 256

_MISSING = object()
_PARAMETERS = {
    "grains.setvals": ("grains", "destructive"),
    "grains.setval": ("key", "val", "destructive"),
    "grains.set": ("key", "val", "force", "destructive", "delimiter"),
    "grains.delval": ("key", "destructive"),
    "grains.delkey": ("key",),
    "grains.append": ("key", "val", "convert", "delimiter"),
    "grains.remove": ("key", "val", "delimiter"),
}
# A proxy needs pillar to reach its device, so these come after its first grains.
_DEVICE_GRAINS = (
    *("os", "host", "username", "optional_args"),
    *("vendor", "model", "serial", "version", "interfaces", "hostname", "uptime"),
)


def load_approved(facts: MinionStore, minion: str) -> Approved:
    stored = facts.fact(minion, APPROVED)
    return unpack(stored, Approved) if stored else Approved()


def save_approved(facts: MinionStore, minion: str, approved: Approved) -> None:
    facts.set_fact(minion, APPROVED, pack(approved))


def is_operators(record: JobRecord) -> bool:
    """Not so if a minion asked for the job, or may have chosen its arguments through an event."""
    user = record.job.user
    return not (record.origin or user == REACTOR_USER or asking_minion(user))


def grants_of(job: Job) -> Iterator[Grant]:
    if job.function not in _PARAMETERS:
        return
    given = dict(zip(_PARAMETERS[job.function], job.args, strict=False)) | job.kwargs
    name = job.function.removeprefix("grains.")
    value = given.get("val", "" if name == "set" else None)
    path = str(given.get("key")).split(str(given.get("delimiter") or ":"))
    if name in ("append", "remove"):
        values = value if name == "append" and isinstance(value, list) else [value]
        yield from (Grant("append" if name == "append" else "remove", path, v) for v in values)
        return
    if name == "setvals":
        grains = given["grains"] if isinstance(given.get("grains"), dict) else {}
        changes = [([str(key)], each) for key, each in grains.items()]
    else:
        changes = [([str(given.get("key"))] if name == "setval" else path, value)]
    deletes = name == "delkey" or given.get("destructive")
    for path, value in changes:
        yield Grant("delete" if deletes and value is None else "set", path, value)


def device_grants(claim: Claim) -> list[Grant]:
    """For a proxy's first claim: its device's grains are among the first ones too."""
    grains = grains_of(claim)
    unreported = [name for name in _DEVICE_GRAINS if grains.get(name, "proxy") == "proxy"]
    return [Grant("any", [name]) for name in unreported if grains.get("kernel") == "proxy"]


def add_grant(approved: Approved, new: Grant) -> None:
    """A later job takes the place of an earlier one that the minion has not yet reported."""

    def is_replaced(old: Grant) -> bool:
        is_for_an_item = new.action in ("append", "remove")
        return old.path[: len(new.path)] == new.path and (
            not is_for_an_item or old.value == new.value
        )

    kept = [old for old in approved.grants if not is_replaced(old)]
    approved.grants = [*kept, new][-MAX_GRANTS:]


def use_grants(approved: Approved, claim: Claim) -> None:
    """Move the grants that the minion's grains now agree with into every approved claim."""
    reported, waiting = grains_of(claim), []
    all_grains = [grains_of(each) for each in approved.claims]
    vouched = grains_of(approved.vouched_claim)
    for grant in approved.grants:
        found = traverse(reported, grant.path, _MISSING)
        if _agrees(grant, found):
            for grains in (*all_grains, vouched):
                _apply(grant, found, grains)
        else:
            waiting.append(grant)
    if waiting != approved.grants:
        pairs = zip(approved.claims, all_grains, strict=True)
        approved.claims = [replace(each, grains=pack(grains)) for each, grains in pairs]
        approved.grants, approved.vouched = waiting, pack(vouched)


def grains_of(claim: Claim) -> dict[Any, Any]:
    grains = unpack_value(claim.grains) if claim.grains else None
    return grains if isinstance(grains, dict) else {}


def _agrees(grant: Grant, found: Any) -> bool:
    match grant.action:
        case "set":
            return bool(found == grant.value)
        case "delete":
            return found is _MISSING
        case "any":
            return found not in (_MISSING, "proxy")
    return isinstance(found, list) and (grant.value in found) == (grant.action == "append")


def _apply(grant: Grant, found: Any, grains: dict[Any, Any]) -> None:
    key, old = "\0".join(grant.path), traverse(grains, grant.path, _MISSING)
    items = old if isinstance(old, list) else [] if old in (None, _MISSING) else [old]
    if grant.action in ("set", "any"):
        set_path(grains, key, found, "\0")
    elif grant.action == "append" and grant.value not in items:
        set_path(grains, key, [*items, grant.value], "\0")
    elif grant.action == "remove" and grant.value in items:
        set_path(grains, key, [item for item in items if item != grant.value], "\0")
    elif grant.action == "delete" and old is not _MISSING:
        parent, last = parent_of(grains, key, "\0")
        parent.pop(last, None)
