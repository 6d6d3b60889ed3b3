"""The figures behind `/metrics`."""

import asyncio
import time
from collections import Counter

from saltern.master.core import Core
from saltern.master.workers.pillar_pool import PillarPool
from saltern.messages import health
from saltern.messages.access import Metrics
from saltern.messages.codec import unpack
from saltern.messages.jobs import LEDGER_STATES, Result
from saltern.schedule.troubles import troubles
from saltern.store.jobs import JobRecord

_ENDINGS = sorted({*LEDGER_STATES, "unreachable", "lost"})
_AT_A_STRETCH = 500


class Meter:
    def __init__(self, core: Core, pillar: PillarPool) -> None:
        self._core, self._pillar = core, pillar
        self._outcomes = dict.fromkeys(_ENDINGS, 0)

    def observe(self, _: JobRecord, result: Result) -> None:
        if result.state in self._outcomes:
            self._outcomes[result.state] += 1

    async def read(self, waiting_logins: int) -> Metrics:
        core, db, pillar = self._core, self._core.store.db, self._pillar
        minions = {m.id: m.connected for m in core.directory.members() if not m.syndic}
        by_state = dict(db.rows("SELECT state, count(*) FROM targets WHERE is_open GROUP BY state"))
        queues = {
            "queued_targets": by_state.pop("queued", 0),
            "open_targets": sum(by_state.values()),
            "outbox": db.row("SELECT count(*) FROM outbox")[0],
            "pillar": pillar.waiting,
            "logins": waiting_logins,
        }
        return Metrics(
            minions=len(minions),
            connected=sum(minions.values()),
            pending_keys=core.keyring.count_pending(),
            outcomes=self._outcomes,
            schedules=await self._troubled_schedules(minions),
            stale_pillars=len(core.store.minions.facts(health.PILLAR_ERROR)),
            pillar_errors=pillar.errors,
            pillar_renders=pillar.renders,
            pillar_seconds=pillar.seconds,
            queues=queues,
        )

    async def _troubled_schedules(self, connected: dict[str, bool]) -> dict[str, int]:
        counts, now = Counter[str](overdue=0, failing=0), time.time()
        reports = self._core.store.minions.facts(health.SCHEDULES)
        for number, (node, packed) in enumerate(reports.items(), 1):
            known = unpack(packed, health.KnownSchedules)
            counts.update(trouble.kind for trouble in troubles(known, now, connected.get(node)))
            if number % _AT_A_STRETCH == 0:
                await asyncio.sleep(0)
        return dict(counts)
