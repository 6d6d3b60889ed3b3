"""The figures behind `/metrics`."""

import asyncio
import time
from collections import Counter

from saltern.master.fleet.directory import Directory
from saltern.master.fleet.keyring import KeyRing
from saltern.master.workers.pillar_pool import PillarPool
from saltern.messages import health
from saltern.messages.access import Metrics
from saltern.messages.codec import unpack
from saltern.messages.jobs import LEDGER_STATES, Result
from saltern.schedule.problems import find_problems
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore

_FINAL_STATES = sorted({*LEDGER_STATES, "unreachable", "lost"})
_SLICE = 500


class MetricsCollector:
    def __init__(
        self, store: MasterStore, directory: Directory, keyring: KeyRing, pillar: PillarPool
    ) -> None:
        self._store, self._directory, self._keyring = store, directory, keyring
        self._pillar = pillar
        self._outcomes = dict.fromkeys(_FINAL_STATES, 0)

    def target_changed(self, _: JobRecord, result: Result) -> None:
        if result.state in self._outcomes:
            self._outcomes[result.state] += 1

    async def read(self, waiting_logins: int) -> Metrics:
        db, pillar = self._store.db, self._pillar
        minions = {m.id: m.connected for m in self._directory.members() if not m.syndic}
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
            pending_keys=self._keyring.count_pending(),
            outcomes=self._outcomes,
            schedules=await self._troubled_schedules(minions),
            stale_pillars=len(self._store.minions.facts(health.PILLAR_ERROR)),
            pillar_errors=pillar.errors,
            pillar_renders=pillar.renders,
            pillar_seconds=pillar.seconds,
            queues=queues,
        )

    async def _troubled_schedules(self, connected: dict[str, bool]) -> dict[str, int]:
        counts, now = Counter[str](overdue=0, failing=0), time.time()
        reports = self._store.minions.facts(health.SCHEDULES)
        for number, (node, packed) in enumerate(reports.items(), 1):
            known = unpack(packed, health.KnownSchedules)
            counts.update(
                problem.kind for problem in find_problems(known, now, connected.get(node))
            )
            if number % _SLICE == 0:
                await asyncio.sleep(0)
        return dict(counts)
