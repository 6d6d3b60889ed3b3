"""The promises, over random hierarchies in which a node is rolled back or cloned."""

import pytest
from support.rollbacks import RollbackWorld

from saltern.master.jobs.dispatch import Dispatcher
from saltern.store.epochs import Epochs
from saltern.store.event_stream import EventStream

pytestmark = pytest.mark.unmeasured

TOPOLOGIES = 300
PARTS = 3


@pytest.mark.parametrize("part", range(PARTS))
def test_nothing_repeats_and_nothing_that_ran_is_denied(part):
    worlds = [RollbackWorld(seed).play() for seed in range(part, TOPOLOGIES, PARTS)]
    assert [(world.seed, fault) for world in worlds for fault in world.broken_promises()] == []
    assert {happening for world in worlds for happening in world.happenings()} >= {
        *("minion rolled back", "site rolled back", "master rolled back", "clone"),
        *("minion: lost", "site: lost", "master: lost", "minion: succeeded"),
    }


def some_world_shows(fault, kind):
    worlds = (RollbackWorld(seed) for seed in range(TOPOLOGIES))
    played = (world.play() for world in worlds if world.kind == kind)
    return any(fault in found for world in played for found in world.broken_promises())


@pytest.mark.parametrize(
    ("fault", "kind"),
    [("started 2 times", "minion"), ("but is expired", "minion"), ("but is unreachable", "site")],
)
def test_without_the_epoch_rule_promises_break(monkeypatch, fault, kind):
    monkeypatch.setattr(Epochs, "doubt", lambda self, epoch: "")
    assert some_world_shows(fault, kind)


def test_a_restored_master_that_trusts_its_queue_denies_a_job_that_ran(monkeypatch):
    monkeypatch.setattr(Dispatcher, "restored", lambda self, only=None: None)
    assert some_world_shows("but is unreachable", "master")


def test_a_restored_minion_that_counts_its_events_again_is_not_heard(monkeypatch):
    def count_again(self):
        self._name, self._count, self._clock_offset = str(id(self)), 0, 0

    monkeypatch.setattr(EventStream, "renew", count_again)
    assert some_world_shows("accepted 0 times", "minion")
