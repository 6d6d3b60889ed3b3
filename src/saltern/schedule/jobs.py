"""The jobs that a minion starts by itself."""

from typing import Any

from saltern.messages.jobs import Job, new_jid
from saltern.schedule.spec import Schedule

_TAKE_THE_HOST_LOCK = ("state.apply", "state.highstate", "state.sls", "state.sls_id", "state.top")


def scheduled_job(schedule: Schedule) -> Job:
    return Job(
        schedule.function,
        schedule.args,
        _with_queue(schedule.function, schedule.kwargs),
        new_jid(),
        user="schedule",
        time_limit=schedule.time_limit or None,
        returners=list(schedule.returner),
        metadata=schedule.metadata,
        schedule=schedule.name,
        allow_stale_pillar=schedule.allow_stale_pillar,
    )


def _with_queue(function: str, kwargs: dict[str, Any]) -> dict[str, Any]:
    """A scheduled state run waits for the lock, which the run that added it may still hold."""
    return {"queue": True} | kwargs if function in _TAKE_THE_HOST_LOCK else kwargs
