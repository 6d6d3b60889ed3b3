"""Jobs for nodes that keep no ledger.

A job is published once, on the line whose epoch it bears. After that the gateway only asks whether
it is running. A "no" does not tell whether it ran, so it never leads further than `unknown`.
"""

import asyncio

from saltern.gateway.channel import Channel, errand
from saltern.gateway.lines import Line, Lines
from saltern.link.pacing import clock
from saltern.master.core import Core
from saltern.messages.jobs import OPEN_STATES, Job, Result, State
from saltern.messages.link import Assign, Deliver, Inquire
from saltern.store.jobs import DIRECT

FIND_JOB = "saltutil.find_job"

_FIRST_LOOK = 2.0  # seconds; sooner if `salt` would give up before that
_PAUSES = (2.0, 4.0, 8.0)  # between later looks; the last is repeated
_LOOKS_IN_VAIN = 4
# Each question costs a minion a process. One that has owed an answer for a time in this range is
# behind with its work, and more questions would bury it.
_BEHIND = (1.5, 15.0)

# For each line and minion, how often it has been asked since it last said that the job runs.
_Watch = dict[tuple[Line, str], int]


class Jobs:
    def __init__(self, core: Core, lines: Lines, channel: Channel) -> None:
        self._core, self._channel = core, channel
        self._watches: dict[str, _Watch] = {}
        lines.on_order = self._take

    def answered(self, line: Line, minion: str, jid: str | None) -> None:
        """Take an answer to a question: the job that is running, or None."""
        line.owed_since.pop(minion, None)
        if jid and line.subscriber and self._is_open(line, jid, minion):
            _report(line, jid, [minion], "running")
            self._watch(line, jid, [minion], _PAUSES[0])

    def _take(self, line: Line, order: Assign | Inquire) -> None:
        minions = order.minions if line.role == "syndic" else [line.node.id]
        jid = order.jid if isinstance(order, Inquire) else order.job.jid
        watch = self._watches.get(jid, {})
        if not (minions := [minion for minion in minions if (line, minion) not in watch]):
            return
        if isinstance(order, Inquire) or order.epoch != line.epoch:
            self._watch(line, jid, minions, 0)
        elif order.recheck:
            cause = "Its syndic is stock Salt, which is not sent targets that test pillar."
            _report(line, jid, minions, "unreachable", cause)
        elif (time_left := order.start_by - clock()) <= 0:
            _report(
                line, jid, minions, "unreachable", "Its start deadline passed; it was not sent."
            )
        else:
            self._publish(order.job, line, minions)
            self._watch(line, jid, minions, min(_FIRST_LOOK, time_left / 3))

    def _publish(self, job: Job, line: Line, minions: list[str]) -> None:
        if line.subscriber and line.role == "syndic":
            self._channel.to_site(job, line.subscriber, minions)
        elif line.subscriber:
            self._channel.to_minion(job, line.subscriber, line.node.id)

    def _watch(self, line: Line, jid: str, minions: list[str], first_look: float) -> None:
        if jid not in self._watches:
            self._watches[jid] = {}
            self._core.tasks.start(self._follow(jid, first_look))
        self._watches[jid] |= {(line, minion): 0 for minion in minions}

    async def _follow(self, jid: str, pause: float) -> None:
        pauses = iter(_PAUSES)
        try:
            while self._watches[jid]:
                await asyncio.sleep(pause)
                self._look(jid, self._watches[jid])
                pause = next(pauses, _PAUSES[-1])
        finally:
            del self._watches[jid]

    def _look(self, jid: str, watch: _Watch) -> None:
        to_ask: dict[Line, list[str]] = {}
        for (line, minion), looks in list(watch.items()):
            del watch[line, minion]
            if not line.is_open or not self._is_open(line, jid, minion):
                continue
            if looks < _LOOKS_IN_VAIN:
                watch[line, minion] = looks + 1
                if _may_ask(line, minion):
                    to_ask.setdefault(line, []).append(minion)
            else:
                cause = "It is stock Salt, and neither returned nor reports the job as running."
                _report(line, jid, [minion], "unknown", cause)
        question = errand(FIND_JOB, jid)
        for line, minions in to_ask.items():
            self._publish(question, line, minions)

    def _is_open(self, line: Line, jid: str, minion: str) -> bool:
        target = self._core.store.jobs.target(jid, minion)
        if not target or target.state not in OPEN_STATES:
            return False
        route = target.routes.get(line.node.id if line.role == "syndic" else DIRECT)
        return route is not None and route.state in OPEN_STATES


def _may_ask(line: Line, minion: str) -> bool:
    owed = clock() - line.owed_since.setdefault(minion, clock())
    if owed > _BEHIND[1]:
        line.owed_since[minion] = clock()
    return not _BEHIND[0] < owed <= _BEHIND[1]


def _report(line: Line, jid: str, minions: list[str], state: State, cause: str = "") -> None:
    for minion in minions:
        line.tell(Deliver(Result(jid, state, minion, cause=cause)))
