"""What a stock syndic reports. It sends no roster, so the gateway calls the roll of its site."""

import asyncio
import time
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from saltern.gateway import rollcall
from saltern.gateway.channel import Channel, errand, is_errand
from saltern.gateway.jobs import FIND_JOB, Jobs
from saltern.gateway.lines import Line, Lines
from saltern.gateway.reports import Fired, Return, event_from, is_jid
from saltern.gateway.signin import Node
from saltern.master.bus import start_tag
from saltern.master.core import Core
from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member, Roster

_CENSUS_INTERVAL = 300.0


class SiteReturn(Struct):
    jid: str
    fun: Any = ""
    returns: dict[str, Return] = field(default_factory=dict, name="return")


class SiteReturns(Struct):
    load: list[SiteReturn]


class _Census(Struct):
    """Since the last roll call of a site: who has a key there, and who has answered."""

    listed: set[str] = set()
    answered: set[str] = set()


class Syndics:
    def __init__(
        self, core: Core, lines: Lines, channel: Channel, roll_call: rollcall.RollCall, jobs: Jobs
    ) -> None:
        self._core, self._lines, self._channel = core, lines, channel
        self._roll_call, self._jobs = roll_call, jobs
        self._censuses: dict[Line, _Census] = {}

    async def take_returns(self, node: Node, batch: SiteReturns) -> None:
        """The answer must be nothing: a syndic takes anything else for a future, and jams."""
        for job in batch.load:
            line = await self._line(node, job.jid)
            if is_errand(job.jid):
                self._take_errand(line, job)
            elif is_jid(job.jid) and self._core.store.jobs.job(job.jid):
                await line.deliver([each.result(job.jid, m) for m, each in job.returns.items()])
            else:
                await line.deliver([_site_job_event(node, job, minion) for minion in job.returns])

    async def take_events(self, node: Node, fired: list[Fired]) -> None:
        events = []
        for each in fired:
            data = each.data if isinstance(each.data, dict) else {}
            jid = each.tag.removeprefix("salt/job/").removesuffix("/new").removesuffix("/publish")
            if is_jid(jid) and is_errand(jid):
                line = await self._line(node, jid)
                if data.get("tgt") == "*" and isinstance(data.get("minions"), list):
                    self._list(line, set(map(str, data["minions"])))
            elif not (is_jid(jid) and self._core.store.jobs.job(jid)):
                events.append(_site_event(node, each.tag, data))
        line = await self._lines.for_syndic(node)
        started = [e.origin for e in events if e.origin and e.tag == start_tag(e.origin)]
        if started and line.subscriber:
            self._list(line, set(started))
            self._channel.to_site(errand(rollcall.FUNCTION), line.subscriber, started)
        await line.deliver(events)

    async def _line(self, node: Node, jid: str) -> Line:
        if not (subscriber := self._roll_call.claim(jid)):
            return await self._lines.for_syndic(node)
        line = await self._lines.open(node, "syndic", subscriber)
        self._censuses[line] = _Census()
        self._core.tasks.start(self._keep_roster(line))
        return line

    def _take_errand(self, line: Line, job: SiteReturn) -> None:
        if job.fun == FIND_JOB:
            for minion, answer in job.returns.items():
                self._jobs.answered(line, minion, answer.running_jid)
        elif job.fun == rollcall.FUNCTION:
            self._censuses.get(line, _Census()).answered.update(job.returns)
            line.tell(Roster([self._present(m, answer) for m, answer in job.returns.items()]))

    def _present(self, minion: str, answer: Return) -> Member:
        known = self._core.directory.member(minion)
        since = known.since if known and known.connected else time.time()
        grains = pack(answer.grains) if answer.grains else b""
        return Member(minion, False, True, since, answer.version, grains=grains)

    def _list(self, line: Line, minions: set[str]) -> None:
        """One that is down must still be a target, or its silence would go unnoticed."""
        self._censuses.get(line, _Census()).listed.update(minions)
        line.tell(Roster([Member(minion) for minion in minions if not self._is_at(line, minion)]))

    def _is_at(self, line: Line, minion: str) -> bool:
        return line.node.id in self._core.directory.routes(minion)

    async def _keep_roster(self, line: Line) -> None:
        try:
            await asyncio.sleep(_CENSUS_INTERVAL)
            while line.is_open and line.subscriber:
                census, self._censuses[line] = self._censuses[line], _Census()
                line.tell(self._absentees(line, census))
                self._channel.to_whoever(errand(rollcall.FUNCTION), line.subscriber)
                await asyncio.sleep(_CENSUS_INTERVAL)
        finally:
            del self._censuses[line]

    def _absentees(self, line: Line, census: _Census) -> Roster:
        directory, roster = self._core.directory, Roster()
        for minion in directory.names() - census.answered:
            if not self._is_at(line, minion) or not (member := directory.member(minion)):
                continue
            if census.listed and minion not in census.listed:
                roster.gone.append(minion)
            elif member.connected:
                roster.members.append(replace(member, connected=False, since=time.time(), path=[]))
        return roster


def _site_event(node: Node, tag: str, data: dict[Any, Any]) -> Event:
    """Undo the wrapping that the site's master gave a minion's event."""
    if data.get("cmd") == "_minion_event" and isinstance(data.get("id"), str):
        return event_from(node, tag, data.get("data"), data["id"])
    if tag.startswith("salt/beacon/"):
        return event_from(node, tag, data, tag.split("/")[2])
    return event_from(node, tag, data)


def _site_job_event(node: Node, job: SiteReturn, minion: str) -> Event:
    """A job that began at the site stays in the site's store, and is only announced here."""
    answer = job.returns[minion]
    data = {"id": minion, "jid": job.jid, "fun": job.fun, "fun_args": answer.fun_args}
    data |= {"retcode": answer.retcode, "success": answer.success}
    fits = len(pack(answer.value)) < 2**19
    data["return"] = answer.value if fits else "TRIMMED"
    return event_from(node, f"salt/job/{job.jid}/ret/{minion}", data)
