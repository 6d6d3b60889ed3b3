"""What a stock syndic reports. It sends no list of its minions, so the gateway polls them."""

import asyncio
import time
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from saltern.daemon.running import Tasks
from saltern.gateway.channel import Channel, internal_job, is_internal_job
from saltern.gateway.discovery import DISCOVERY_FUNCTION, Discovery
from saltern.gateway.jobs import FIND_JOB, Jobs
from saltern.gateway.reports import Return, StockEvent, event_from, is_jid
from saltern.gateway.sessions import StockSession, StockSessions
from saltern.gateway.signin import Node
from saltern.master.bus import start_tag
from saltern.master.fleet.directory import Directory
from saltern.messages.codec import pack
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member, Roster
from saltern.store.jobs import JobStore

_POLL_INTERVAL = 300.0


class SiteReturn(Struct):
    jid: str
    fun: Any = ""
    returns: dict[str, Return] = field(default_factory=dict, name="return")


class SiteReturns(Struct):
    load: list[SiteReturn]


class _SitePoll(Struct):
    """Since the last poll of a site: which minions have a key there, and which have answered."""

    listed: set[str] = set()
    answered: set[str] = set()


class Syndics:
    def __init__(
        self,
        store: JobStore,
        directory: Directory,
        sessions: StockSessions,
        channel: Channel,
        discovery: Discovery,
        jobs: Jobs,
        tasks: Tasks,
    ) -> None:
        self._store, self._directory, self._sessions = store, directory, sessions
        self._channel, self._discovery, self._jobs, self._tasks = channel, discovery, jobs, tasks
        self._polls: dict[StockSession, _SitePoll] = {}

    async def take_returns(self, node: Node, batch: SiteReturns) -> None:
        """The reply must be None: a stock syndic takes anything else for a future, and hangs."""
        for job in batch.load:
            session = await self._session_for(node, job.jid)
            if is_internal_job(job.jid):
                self._take_internal_return(session, job)
            elif is_jid(job.jid) and self._store.job(job.jid):
                await session.deliver([each.result(job.jid, m) for m, each in job.returns.items()])
            else:
                await session.deliver(
                    [_site_job_event(node, job, minion) for minion in job.returns]
                )

    async def take_events(self, node: Node, fired: list[StockEvent]) -> None:
        events = []
        for each in fired:
            data = each.data if isinstance(each.data, dict) else {}
            jid = each.tag.removeprefix("salt/job/").removesuffix("/new").removesuffix("/publish")
            if is_jid(jid) and is_internal_job(jid):
                session = await self._session_for(node, jid)
                if data.get("tgt") == "*" and isinstance(data.get("minions"), list):
                    self._list(session, set(map(str, data["minions"])))
            elif not (is_jid(jid) and self._store.job(jid)):
                events.append(_site_event(node, each.tag, data))
        session = await self._sessions.for_syndic(node)
        started = [e.origin for e in events if e.origin and e.tag == start_tag(e.origin)]
        if started and session.subscriber:
            self._list(session, set(started))
            self._channel.to_site(internal_job(DISCOVERY_FUNCTION), session.subscriber, started)
        await session.deliver(events)

    async def _session_for(self, node: Node, jid: str) -> StockSession:
        if not (subscriber := self._discovery.claim(jid)):
            return await self._sessions.for_syndic(node)
        session = await self._sessions.open(node, "syndic", subscriber)
        self._polls[session] = _SitePoll()
        self._tasks.start(self._keep_roster(session))
        return session

    def _take_internal_return(self, session: StockSession, job: SiteReturn) -> None:
        if job.fun == FIND_JOB:
            for minion, answer in job.returns.items():
                self._jobs.answered(session, minion, answer.running_jid)
        elif job.fun == DISCOVERY_FUNCTION:
            self._polls.get(session, _SitePoll()).answered.update(job.returns)
            session.to_master(
                Roster([self._present(m, answer) for m, answer in job.returns.items()])
            )

    def _present(self, minion: str, answer: Return) -> Member:
        known = self._directory.member(minion)
        since = known.since if known and known.connected else time.time()
        grains = pack(answer.grains) if answer.grains else b""
        return Member(minion, False, True, since, answer.version, grains=grains)

    def _list(self, session: StockSession, minions: set[str]) -> None:
        """Add minions that have a key, so that one which is down is still targeted and reported."""
        self._polls.get(session, _SitePoll()).listed.update(minions)
        session.to_master(
            Roster([Member(minion) for minion in minions if not self._is_at(session, minion)])
        )

    def _is_at(self, session: StockSession, minion: str) -> bool:
        return session.node.id in self._directory.routes(minion)

    async def _keep_roster(self, session: StockSession) -> None:
        try:
            await asyncio.sleep(_POLL_INTERVAL)
            while session.is_open and session.subscriber:
                poll, self._polls[session] = self._polls[session], _SitePoll()
                session.to_master(self._missing_minions(session, poll))
                self._channel.to_all(internal_job(DISCOVERY_FUNCTION), session.subscriber)
                await asyncio.sleep(_POLL_INTERVAL)
        finally:
            del self._polls[session]

    def _missing_minions(self, session: StockSession, poll: _SitePoll) -> Roster:
        directory, roster = self._directory, Roster()
        for minion in directory.names() - poll.answered:
            if not self._is_at(session, minion) or not (member := directory.member(minion)):
                continue
            if poll.listed and minion not in poll.listed:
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
