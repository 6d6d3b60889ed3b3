"""The promises, on the real forwarding logic, over random hierarchies with random faults."""

import pytest
from support.simulation import World

from saltern.minion.jobs.intake import Intake
from saltern.store.master import MasterStore

pytestmark = pytest.mark.unmeasured

TOPOLOGIES = 1000
PARTS = 10


@pytest.mark.parametrize("part", range(PARTS))
def test_jobs_and_events_happen_once_on_any_topology(part):
    worlds = [World(seed).play() for seed in range(part, TOPOLOGIES, PARTS)]
    assert [(world.seed, fault) for world in worlds for fault in world.broken_promises()] == []
    seen = {happening for world in worlds for happening in world.happenings()}
    assert "lost" not in seen  # restarts and cut links leave exact answers
    assert seen >= {
        *("cycle", "diamond", "four levels"),
        *("succeeded", "interrupted", "expired", "unreachable"),
    }


def faults_of_the_first_worlds():
    return " ".join(fault for seed in range(40) for fault in World(seed).play().broken_promises())


def test_without_the_ledgers_check_a_job_starts_twice(monkeypatch):
    def start_blindly(self, order, source):
        self._ledger.db.write("DELETE FROM jobs WHERE jid = ?", order.job.jid)
        real(self, order, source)

    real = Intake.assign
    monkeypatch.setattr(Intake, "assign", start_blindly)
    assert "started 2 times" in faults_of_the_first_worlds()


def test_without_the_duplicate_check_an_event_is_accepted_twice(monkeypatch):
    monkeypatch.setattr(MasterStore, "first_sight", lambda self, event, now: len(event.path) < 4)
    assert "accepted 2 times" in faults_of_the_first_worlds()
