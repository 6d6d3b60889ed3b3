"""Which events a user with limited permissions may see."""

from collections.abc import Callable

from saltern.messages.jobs import Job
from saltern.messages.operator import BusEvent
from saltern.store.jobs import JobRecord
from saltern.targeting.scope import Scope

FindJob = Callable[[str], JobRecord | None]


def visible_event(event: BusEvent, scope: Scope, find_job: FindJob) -> BusEvent | None:
    """Only tags that a minion cannot forge are trusted to say what an event is about."""
    if scope.sees_all:
        return event
    match event.tag.split("/"):
        case ["salt", "job", jid, "new"]:
            return _new_job_event(event, scope, find_job(jid))
        case ["salt", "job", jid, "ret" | "prog", minion, *_]:
            record = find_job(jid)
            is_visible = bool(record and scope.seen_targets(record.job, [minion]))
        case ["salt", "run" | "wheel", jid, *_]:
            record = find_job(jid)
            is_visible = bool(record and scope.seen_targets(record.job, ["the master"]))
        case ["salt", "auth" | "key"]:
            is_visible = scope.may_run_on_master(Job("key.list_all"))
        case ["salt", "minion", minion, "start"]:
            is_visible = scope.sees_minion(minion)
        case ["salt", "beacon", minion, *_]:
            is_visible = scope.sees_all_of(minion)
        case _ if event.data.get("cmd") == "_minion_event":
            is_visible = scope.sees_all_of(str(event.data.get("id")))
        case _:
            is_visible = scope.has_every_minion
    return event if is_visible else None


def _new_job_event(event: BusEvent, scope: Scope, record: JobRecord | None) -> BusEvent | None:
    minions = event.data.get("minions", [])
    if not (seen := record and scope.seen_targets(record.job, minions)):
        return None
    if len(seen) == len(minions):
        return event
    return BusEvent(event.tag, event.data | {"minions": seen, "tgt": seen, "tgt_type": "list"})
