"""What a stock minion reports: its presence, its returns and its events."""

import contextlib

from saltern.daemon.running import Tasks
from saltern.errors import LinkError, PillarError
from saltern.gateway.channel import Subscriber, is_internal_job
from saltern.gateway.discovery import Discovery
from saltern.gateway.jobs import FIND_JOB, Jobs
from saltern.gateway.reports import Return, StockEvent, event_from, is_jid
from saltern.gateway.sessions import StockSession, StockSessions
from saltern.gateway.signin import Node
from saltern.link.pacing import clock
from saltern.master.bus import Bus, start_tag
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, Role
from saltern.store.minions import MinionStore

_JUST_LINKED = 60.0


class Minions:
    def __init__(
        self,
        facts: MinionStore,
        bus: Bus,
        sessions: StockSessions,
        discovery: Discovery,
        jobs: Jobs,
        tasks: Tasks,
    ) -> None:
        self._facts, self._bus, self._sessions = facts, bus, sessions
        self._discovery, self._jobs, self._tasks = discovery, jobs, tasks

    async def take_return(self, node: Node, returned: Return) -> bool:
        if subscriber := self._discovery.claim(returned.jid):
            await self._link(node, subscriber, returned)
            return True
        session = await self._sessions.for_requests(node)
        if is_internal_job(returned.jid):
            if returned.fun == FIND_JOB:
                self._jobs.answered(session, node.id, returned.running_jid)
        elif returned.jid == "req":
            await session.deliver([returned.own_result(node.id)])
        elif is_jid(returned.jid):
            await session.deliver([returned.result(returned.jid, node.id)])
        elif returned.jid != "nocache":
            raise LinkError(f"{returned.jid!r:.80} is no job id")
        return True

    async def take_events(self, node: Node, fired: list[StockEvent]) -> None:
        events = []
        for each in fired:
            if each.tag == start_tag(node.id):
                self._started(node, "minion")
            elif each.tag == f"salt/syndic/{node.id}/start":
                self._started(node, "syndic")
            else:
                events.append(event_from(node, each.tag, each.data))
        await (await self._sessions.for_requests(node)).deliver(events)

    def _started(self, node: Node, role: Role) -> None:
        """Fire the start event once the node can get jobs, since a reaction may send it one."""
        session = self._sessions.current.get((node.id, role))
        if not (session and session.subscriber and clock() - session.opened < _JUST_LINKED):
            node.starting.add(role)
        else:
            self._bus.fire_start(node.id, role)

    async def _link(self, node: Node, subscriber: Subscriber, answer: Return) -> None:
        grains = pack(answer.grains) if answer.grains else b""
        session = await self._sessions.open(node, "minion", subscriber, answer.version, grains)
        if grains and not self._facts.fact(node.id, "pillar"):
            self._tasks.start(_render_pillar(session, grains))


async def _render_pillar(session: StockSession, grains: bytes) -> None:
    """Fetch pillar for targeting: a minion that was running before this master does not ask."""
    with contextlib.suppress(PillarError, LinkError):  # the pool logs it
        await session.ask(FetchPillar(grains, wants_data=False))
