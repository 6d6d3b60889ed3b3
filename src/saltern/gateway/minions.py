"""What a stock minion reports: its presence, its returns and its events."""

import contextlib
import time

from saltern.errors import LinkError, PillarError
from saltern.gateway.channel import Subscriber, is_errand
from saltern.gateway.jobs import FIND_JOB, Jobs
from saltern.gateway.lines import Line, Lines
from saltern.gateway.reports import Fired, Return, event_from, is_jid
from saltern.gateway.rollcall import RollCall
from saltern.gateway.signin import Node
from saltern.link.pacing import clock
from saltern.master.bus import start_tag
from saltern.master.core import Core
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, Role

_JUST_LINKED = 60.0


class Minions:
    def __init__(self, core: Core, lines: Lines, roll_call: RollCall, jobs: Jobs) -> None:
        self._core, self._lines, self._roll_call, self._jobs = core, lines, roll_call, jobs

    async def take_return(self, node: Node, returned: Return) -> bool:
        if subscriber := self._roll_call.claim(returned.jid):
            await self._link(node, subscriber, returned)
            return True
        line = await self._lines.for_requests(node)
        if is_errand(returned.jid):
            if returned.fun == FIND_JOB:
                self._jobs.answered(line, node.id, returned.running_jid)
        elif returned.jid == "req":
            await line.deliver([returned.own_result(node.id)])
        elif is_jid(returned.jid):
            await line.deliver([returned.result(returned.jid, node.id)])
        elif returned.jid != "nocache":
            raise LinkError(f"{returned.jid!r:.80} is no job id")
        return True

    async def take_events(self, node: Node, fired: list[Fired]) -> None:
        events = []
        for each in fired:
            if each.tag == start_tag(node.id):
                self._started(node, "minion")
            elif each.tag == f"salt/syndic/{node.id}/start":
                self._started(node, "syndic")
            else:
                events.append(event_from(node, each.tag, each.data))
        await (await self._lines.for_requests(node)).deliver(events)

    def _started(self, node: Node, role: Role) -> None:
        """A reaction to a start sends a job, so the start is announced once that can arrive."""
        line = self._lines.current.get((node.id, role))
        if not (line and line.subscriber and clock() - line.opened < _JUST_LINKED):
            node.starting.add(role)
        elif role == "syndic":
            self._core.bus.fire(f"salt/syndic/{node.id}/start", {"id": node.id})
        else:
            started = f"Minion {node.id} started at {time.asctime()}"
            self._core.bus.fire_as(node.id, start_tag(node.id), started)

    async def _link(self, node: Node, subscriber: Subscriber, answer: Return) -> None:
        grains = pack(answer.grains) if answer.grains else b""
        line = await self._lines.open(node, "minion", subscriber, answer.version, grains)
        if grains and not self._core.store.minions.fact(node.id, "pillar"):
            self._core.tasks.start(_render_pillar(line, grains))


async def _render_pillar(line: Line, grains: bytes) -> None:
    """For targeting: a minion whose master was replaced under it does not ask by itself."""
    with contextlib.suppress(PillarError, LinkError):  # the pool logs it
        await line.ask(FetchPillar(grains))
