"""Work on a large fleet is done in slices, and anything can happen between two of them."""

import asyncio
import contextlib
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from saltern.config import MasterConfig
from saltern.errors import StoreError
from saltern.master.fleet import keyring
from saltern.master.jobs import dispatch, large_jobs, publishing
from saltern.master.jobs.routing import HELD_SECONDS
from saltern.master.wiring import Master
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member, Roster
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import Assign, Inquire
from saltern.messages.operator import Publish, Resolve
from saltern.store import jobs as job_store
from saltern.store import keys as key_store
from saltern.store.jobs import DIRECT
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore

NAMES = [f"m{number}" for number in range(10)]


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(publishing, "LARGE", 3)
    monkeypatch.setattr(large_jobs, "_HELD_AT_ONCE", 4)
    monkeypatch.setattr(large_jobs, "_SENT_AT_ONCE", 2)
    monkeypatch.setattr(large_jobs, "SECONDS_FOR_A_TARGET", 100)
    monkeypatch.setattr(keyring, "_READ_AT_ONCE", 0)
    monkeypatch.setattr(job_store, "SCAN_BATCH", 3)
    monkeypatch.setattr(key_store, "SCAN_BATCH", 3)
    monkeypatch.setattr("saltern.daemon.turns.TURN_SECONDS", 0)


def key_of(name, standing="accepted", **more):
    return KeyRecord(name.encode().ljust(32), name, standing, **more)


class Fleet:
    """A master whose minions only note what they are sent."""

    def __init__(self, config):
        self.config, self.store = config, MasterStore.of(config)
        self.keys, self.jobs = KeyStore(config.pki_dir, self.store.shared), self.store.jobs
        for name in NAMES:
            self.keys.save(key_of(name))
        self.sent, self.away = [], set()

    def run(self, scenario):
        async def with_a_master():
            self.master = Master(self.config, self.store, self.keys, contextlib.AsyncExitStack())
            self.dispatcher = self.master.dispatcher
            self.dispatcher.find_hop = self.hop
            self.store.db.commit()
            self.store.db.defer = asyncio.get_running_loop().call_soon
            try:
                return await scenario()
            finally:
                await self.master.tasks.close()
                self.store.db.commit()
                self.store.db.defer = None

        return asyncio.run(with_a_master())

    def hop(self, via, name):
        def send(message):
            if isinstance(message, Assign):
                self.sent.append((name, message))
            return True

        return None if name in self.away else SimpleNamespace(epoch="e", deadline=float, send=send)

    async def publish(self, *args, **options):
        request = Publish(Job("cmd.run", *args, target="m*"), **options)
        async with contextlib.aclosing(self.master.publisher.publish(request)) as stream:
            return await anext(stream)

    async def half_way(self, *args, **options):
        task = asyncio.ensure_future(self.publish(*args, **options))
        while not self.sent:
            await asyncio.sleep(0)
        assert len(self.sent) == 2
        self.jid = self.sent[0][1].job.jid
        return task

    def receivers(self):
        return sorted(name for name, _ in self.sent)


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.system)])
def fleet(request, tmp_path):
    config = MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path), order_masters=True)
    if request.param == "postgres":
        config.store = request.getfixturevalue("postgres").new_database()
    fleet = Fleet(config)
    yield fleet
    for database in {fleet.store.db, fleet.keys.db}:
        database.close()


def test_every_target_is_recorded_and_announced_before_any_is_sent(fleet):
    async def scenario():
        fleet.away, events = {"m8"}, []
        with fleet.master.bus.subscribed("salt/job/*/new") as inbox:
            task = await fleet.half_way(withheld=["m9"])
            assert (list(fleet.jobs.states(fleet.jid)), inbox.size > 0) == (NAMES, True)
            published = await task
            events += await inbox.take()
        assert (published.minions, sorted(published.unreachable)) == (NAMES, ["m8", "m9"])
        assert (fleet.receivers(), len(events)) == (NAMES[:8], 1)

    fleet.run(scenario)


def test_minions_that_come_and_go_between_slices_get_the_job_at_most_once(fleet):
    async def scenario():
        task = await fleet.half_way()
        fleet.dispatcher.unlinked(DIRECT, "m7")
        fleet.dispatcher.linked(DIRECT, "m7")
        fleet.away.add("m8")
        fleet.dispatcher.unlinked(DIRECT, "m8")
        fleet.keys.save(KeyRecord(b"another host".ljust(32), "m9", "accepted"))
        fleet.master.keyring.reload()
        fleet.master.membership.key_changed("m9")
        assert sorted((await task).unreachable) == ["m8", "m9"]
        assert fleet.receivers() == NAMES[:8]

    fleet.run(scenario)


def test_a_caller_that_leaves_does_not_stop_the_job(fleet):
    async def scenario():
        (await fleet.half_way()).cancel()
        while len(fleet.master.tasks):
            await asyncio.sleep(0)
        assert fleet.receivers() == NAMES

    fleet.run(scenario)


def test_a_repeat_with_the_same_id_waits_and_sends_nothing_again(fleet):
    async def scenario():
        own = {"jid": new_jid(), "watch": False}
        answers = await asyncio.gather(*(fleet.publish(**own) for _ in range(3)))
        assert [sorted(each.minions) for each in answers] == [NAMES] * 3
        assert fleet.receivers() == NAMES
        if not fleet.store.shared:  # in a cluster, another master could get the repeat
            fleet.sent.clear()
            first = await fleet.half_way(**(own := own | {"jid": new_jid()}))
            assert (await fleet.publish(**own)).jid == (await first).jid
            assert fleet.receivers() == NAMES

    fleet.run(scenario)


@pytest.mark.parametrize("later", [0, HELD_SECONDS])
def test_a_repeat_after_a_crash_is_told_of_it_and_sends_nothing(tmp_path, later):
    fleet = Fleet(MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path)))
    own = {"jid": new_jid(), "watch": False}
    fleet.run(lambda: fleet.half_way(**own))

    async def restarted():
        fleet.sent.clear()
        fleet.dispatcher._now = lambda: time.time() + later
        list(fleet.dispatcher.check_deadlines_in_steps())
        with pytest.raises(StoreError, match="interrupted while sending"):
            await fleet.publish(**own)
        assert "m9" not in fleet.receivers()

    with contextlib.closing(fleet.store.db), contextlib.closing(fleet.keys.db):
        fleet.run(restarted)


def test_a_site_gets_its_part_in_one_message_while_the_rest_is_sliced(fleet):
    behind = [f"mz{number}" for number in range(5)]

    async def scenario():
        fleet.master.directory.take_roster("hub", Roster([Member(name) for name in behind]))
        task = asyncio.ensure_future(fleet.publish())
        while not fleet.sent:
            await asyncio.sleep(0)
        assert [order.minions for _, order in fleet.sent] == [behind]
        await task
        assert fleet.receivers()[:-1] == NAMES

    fleet.keys.save(key_of("hub", syndic_grant="*"))
    fleet.run(scenario)


def test_after_a_crash_the_held_targets_end_with_a_cause_and_never_run(fleet):
    fleet.run(fleet.half_way)

    async def restarted():
        fleet.dispatcher.linked(DIRECT, "m9")
        fleet.dispatcher._now = lambda: time.time() + HELD_SECONDS
        list(fleet.dispatcher.check_deadlines_in_steps())
        result = fleet.jobs.result(fleet.jid, "m9")
        assert (result.state, "interrupted while sending" in result.cause) == ("lost", True)
        assert "m9" not in fleet.receivers()

    fleet.run(restarted)


def test_a_target_that_has_ended_while_held_is_not_sent(fleet):
    async def scenario():
        task = await fleet.half_way()
        fleet.dispatcher._now = lambda: time.time() + HELD_SECONDS
        list(fleet.dispatcher.check_deadlines_in_steps())
        await task
        assert Counter(fleet.jobs.states(fleet.jid).values()) == {"sent": 2, "lost": 8}
        assert fleet.receivers() == NAMES[:2]

    fleet.run(scenario)


def test_a_slice_whose_commit_fails_is_not_sent_and_the_caller_still_gets_the_id(fleet):
    def fail_for_m4(record, result):
        if result.minion == "m4":
            fleet.store.db.abandon(error := StoreError("The disk is full"))
            raise error

    async def scenario():
        fleet.dispatcher.observers.append(fail_for_m4)
        published = await fleet.publish()
        later = [] if fleet.store.shared else NAMES[6:]  # PostgreSQL's connection is dropped
        assert (published.minions, fleet.receivers()) == (NAMES, NAMES[:4] + later)

    fleet.run(scenario)


def test_each_slice_has_the_whole_time_to_start_and_no_more(fleet, monkeypatch):
    async def scenario():
        task, real = await fleet.half_way(start_within=50), time.time
        monkeypatch.setattr(time, "time", lambda: real() + 500)
        fleet.dispatcher._now = time.time
        await task
        assert all(0 < order.start_by <= 50 for _, order in fleet.sent)
        assert 0 < fleet.jobs.job(fleet.jid).start_by - time.time() <= 50

    fleet.run(scenario)


def test_slices_grow_when_sending_falls_behind(fleet, monkeypatch):
    async def scenario():
        task = await fleet.half_way()
        monkeypatch.setattr(large_jobs, "SECONDS_FOR_A_TARGET", 1e-9)
        counts = set()
        while not task.done():
            counts.add(await asyncio.sleep(0, len(fleet.sent)))
        assert (counts, fleet.receivers()) == ({2, 10}, NAMES)

    fleet.run(scenario)


def test_secret_arguments_reach_every_slice_and_are_not_kept(fleet):
    async def scenario():
        task = asyncio.ensure_future(fleet.publish([], {"password": "correct horse"}))
        while not task.done():
            await asyncio.sleep(0, fleet.master.arguments.sweep())
        assert [order.job.kwargs["password"] for _, order in fleet.sent] == ["correct horse"] * 10
        assert b"horse" not in pack(fleet.jobs.job(task.result().jid))

    fleet.run(scenario)


def test_deadlines_that_pass_together_are_taken_in_steps_and_each_is_asked_about(
    fleet, monkeypatch
):
    def note(via, name):
        return SimpleNamespace(
            send=lambda message: asked.append((type(message), message.jid, name))
        )

    async def scenario():
        jids = [(await fleet.publish()).jid for _ in range(2)]
        fleet.dispatcher._now, fleet.dispatcher.find_hop = lambda: time.time() + 10_000, note
        steps = fleet.dispatcher.check_deadlines_in_steps()
        assert [len(asked) for _ in steps] == [8, 16]
        assert {state for jid in jids for state in fleet.jobs.states(jid).values()} == {"unknown"}
        expected = [(Inquire, jid, name) for jid in jids for name in NAMES]
        assert Counter(asked) == Counter(expected)
        asked.clear()
        assert len(list(fleet.dispatcher.inquire_again_in_steps())) == 7
        assert Counter(asked) == Counter(expected)

    asked = []
    monkeypatch.setattr(dispatch, "_DUE_AT_ONCE", 8)
    fleet.run(scenario)


def test_pruning_takes_a_finished_job_in_steps_and_leaves_an_open_one(fleet):
    async def scenario():
        over, still_open = [(await fleet.publish()).jid for _ in range(2)]
        for name in NAMES:
            fleet.dispatcher.report(DIRECT, Result(over, "succeeded", name))
        steps = fleet.jobs.prune_in_steps(time.time() + 10_000)
        left = [(len(fleet.jobs.states(over)), bool(fleet.jobs.job(over))) for _ in steps]
        assert left[:4] == [(7, True), (4, True), (1, True), (0, False)]
        assert list(fleet.jobs.states(still_open)) == NAMES

    fleet.run(scenario)


@pytest.mark.parametrize("is_written_meanwhile", [False, True])
def test_keys_that_are_read_in_slices_come_out_as_if_read_at_once(fleet, is_written_meanwhile):
    async def scenario():
        ring, changes = fleet.master.keyring, []
        ring.listeners.append(lambda old, new: changes.append((old, new)))
        replaced = KeyRecord(b"z" * 32, "m2", "accepted", converted_key=b"c" * 32)
        with contextlib.closing((other := KeyStore.of(fleet.config)).db):
            other.delete(key_of("m0"))
            for record in (key_of("m1", "rejected"), replaced, key_of("new")):
                other.save(record)
        task = asyncio.ensure_future(ring.catch_up())
        await asyncio.sleep(0)
        assert not task.done()
        if is_written_meanwhile:
            fleet.keys.save(key_of("a", "pending"))
        await task
        assert sorted(changes, key=lambda pair: (pair[0] or pair[1]).id) == [
            (key_of("m0"), None),
            (key_of("m1"), None),
            (key_of("m2"), replaced),
            (None, key_of("new")),
        ]
        fresh = keyring.KeyRing(fleet.config, fleet.keys, fleet.master.bus)
        for table in ("accepted", "_known", "_converted", "_revision"):
            assert getattr(ring, table) == getattr(fresh, table)

    fleet.run(scenario)


@pytest.mark.parametrize("has_sites", [False, True])
@pytest.mark.parametrize(
    ("target", "before", "after"),
    [
        ("G@role:db", "m1 m2", "m0 m2"),
        ("G@role:D*", "m1 m2", "m0 m2"),
        ("P@role:w", "m0 m2", "m1 m2"),
        ("not G@role:db", "m0 m3", "m1 m3"),
        ("G@role:db or m3", "m1 m2 m3", "m0 m2 m3"),
        ("G@role:db and G@80:http", "m2", "m2"),
        ("G@id:m3", "m3", "m3"),
    ],
)
def test_the_index_of_grains_changes_no_answer(fleet, has_sites, target, before, after):
    def report(**all_grains):
        for name, grains in all_grains.items():
            fleet.master.directory.update(Member(name, grains=pack(grains)))

    async def scenario():
        if has_sites:
            fleet.master.directory.take_roster("hub", Roster([Member("hub2", syndic=True)]))
        report(m0={"role": "web"}, m1={"role": "db"}, m3={"id": "false"})
        report(m2={"role": ["web", "db", "x" * 300], 80: "http"})
        for expected in (before, after, after):
            found = await fleet.master.publisher.resolve(Resolve(target, "compound"))
            assert (found.matched, found.unjudged) == (expected.split(), NAMES[4:])
            report(m0={"role": "db"}, m1={"role": "web"})

    fleet.run(scenario)
