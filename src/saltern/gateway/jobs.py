"""Jobs for nodes that keep no ledger.

A job is published once, in the session whose epoch it carries. After that the gateway only asks
whether it is running. A "no" does not tell whether it ran, so at most it makes a job `unknown`.
"""

import asyncio

from saltern.daemon.running import Tasks
from saltern.gateway.channel import Channel, internal_job
from saltern.gateway.sessions import StockSession, StockSessions
from saltern.link.pacing import clock
from saltern.messages.jobs import OPEN_STATES, Job, Result, State
from saltern.messages.link import Assign, Deliver, Inquire
from saltern.store.jobs import DIRECT, JobStore

FIND_JOB = "saltutil.find_job"

_FIRST_CHECK = 2.0  # seconds; sooner if `salt` would give up before that
_PAUSES = (2.0, 4.0, 8.0)  # between later checks; the last is repeated
_MAX_UNCONFIRMED_CHECKS = 4
# Each question costs a minion a process. One that has left a question unanswered for a time in this
# range is busy, and more questions would overload it.
_BUSY = (1.5, 15.0)

# For each session and minion, how often it has been asked since it last said that the job runs.
_Watch = dict[tuple[StockSession, str], int]


class Jobs:
    def __init__(
        self, store: JobStore, sessions: StockSessions, channel: Channel, tasks: Tasks
    ) -> None:
        self._store, self._channel, self._tasks = store, channel, tasks
        self._watches: dict[str, _Watch] = {}
        sessions.on_job_message = self._take

    def answered(self, session: StockSession, minion: str, jid: str | None) -> None:
        """Take an answer to a question: the job that is running, or None."""
        session.unanswered_since.pop(minion, None)
        if jid and session.subscriber and self._is_open(session, jid, minion):
            _report(session, jid, [minion], "running")
            self._watch(session, jid, [minion], _PAUSES[0])

    def _take(self, session: StockSession, message: Assign | Inquire) -> None:
        minions = message.minions if session.role == "syndic" else [session.node.id]
        jid = message.jid if isinstance(message, Inquire) else message.job.jid
        watch = self._watches.get(jid, {})
        if not (minions := [minion for minion in minions if (session, minion) not in watch]):
            return
        if isinstance(message, Inquire) or message.epoch != session.epoch:
            self._watch(session, jid, minions, 0)
        elif message.recheck:
            cause = "Its syndic is stock Salt, which is not sent targets that test pillar."
            _report(session, jid, minions, "unreachable", cause)
        elif (time_left := message.start_by - clock()) <= 0:
            _report(
                session, jid, minions, "unreachable", "Its start deadline passed; it was not sent."
            )
        else:
            self._publish(message.job, session, minions)
            self._watch(session, jid, minions, min(_FIRST_CHECK, time_left / 3))

    def _publish(self, job: Job, session: StockSession, minions: list[str]) -> None:
        if session.subscriber and session.role == "syndic":
            self._channel.to_site(job, session.subscriber, minions)
        elif session.subscriber:
            self._channel.to_minion(job, session.subscriber, session.node.id)

    def _watch(
        self, session: StockSession, jid: str, minions: list[str], first_check: float
    ) -> None:
        if jid not in self._watches:
            self._watches[jid] = {}
            self._tasks.start(self._follow(jid, first_check))
        self._watches[jid] |= {(session, minion): 0 for minion in minions}

    async def _follow(self, jid: str, pause: float) -> None:
        pauses = iter(_PAUSES)
        try:
            while self._watches[jid]:
                await asyncio.sleep(pause)
                self._check(jid, self._watches[jid])
                pause = next(pauses, _PAUSES[-1])
        finally:
            del self._watches[jid]

    def _check(self, jid: str, watch: _Watch) -> None:
        to_ask: dict[StockSession, list[str]] = {}
        for (session, minion), checks in list(watch.items()):
            del watch[session, minion]
            if not session.is_open or not self._is_open(session, jid, minion):
                continue
            if checks < _MAX_UNCONFIRMED_CHECKS:
                watch[session, minion] = checks + 1
                if _may_ask(session, minion):
                    to_ask.setdefault(session, []).append(minion)
            else:
                cause = "It is stock Salt, and neither returned nor reports the job as running."
                _report(session, jid, [minion], "unknown", cause)
        question = internal_job(FIND_JOB, jid)
        for session, minions in to_ask.items():
            self._publish(question, session, minions)

    def _is_open(self, session: StockSession, jid: str, minion: str) -> bool:
        target = self._store.target(jid, minion)
        if not target or target.state not in OPEN_STATES:
            return False
        route = target.routes.get(session.node.id if session.role == "syndic" else DIRECT)
        return route is not None and route.state in OPEN_STATES


def _may_ask(session: StockSession, minion: str) -> bool:
    waited = clock() - session.unanswered_since.setdefault(minion, clock())
    if waited > _BUSY[1]:
        session.unanswered_since[minion] = clock()
    return not _BUSY[0] < waited <= _BUSY[1]


def _report(
    session: StockSession, jid: str, minions: list[str], state: State, cause: str = ""
) -> None:
    for minion in minions:
        session.to_master(Deliver(Result(jid, state, minion, cause=cause)))
