"""Requests that a job puts to its own minion."""

from typing import Any

from saltern.messages.base import Request


class SendEvent(Request):
    """Put an event on the master's bus. Answer: True, once it is safe on this host's disk."""

    tag: str
    data: dict[str, Any]


class Progress(Request):
    """One state of a run has ended. Sent only if `JobInfo.wants_progress`. Answer: None."""

    jid: str
    done: int
    total: int
    state_id: str
    changed: int
    failed: int


class ListRunning(Request):
    """Answer: a list with one mapping for each running job, as `saltutil.running` gives it."""


class SignalJob(Request):
    """Answer: the pid that was signalled, or None if the job is not running."""

    jid: str
    signal: int
