"""What a master may expect of its stores, on SQLite and on PostgreSQL alike."""

import pytest

from saltern.config import MasterConfig
from saltern.errors import StoreError
from saltern.messages.events import Event
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result
from saltern.store import master
from saltern.store.jobs import JobRecord, Route, Target
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore
from saltern.store.outbox import RETENTION

JID, LATER_JID = "20260101000000000000_1", "20260101000000000000_2"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def config(request, tmp_path):
    url = "" if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    return MasterConfig(pki_dir=str(tmp_path), cachedir=str(tmp_path), store=url)


@pytest.fixture
def store(config):
    store = MasterStore.of(config)
    yield store
    store.db.close()


def save(store, jid, minion, state, due=None, now=10):
    store.jobs.save_job(JobRecord(Job("cmd.run", ["x"], jid=jid), 10, 10))
    target = Target(jid, minion, state, {"": Route(state, "epoch")}, due)
    store.jobs.save_targets([(target, Result(jid, state, minion, b"\xc3"))], now)
    return target


def test_only_committed_writes_are_seen_and_an_epoch_lasts(config, store):
    other = MasterStore.of(config)
    save(store, JID, "web1", "sent")
    assert other.jobs.job(JID) is None
    store.db.commit()
    assert (other.jobs.job(JID).job.args, other.epoch) == (["x"], store.epoch)


def test_a_failed_write_undoes_its_group_and_tells_those_who_waited(config, store):
    told = []
    save(store, JID, "web1", "sent")
    store.db.after_commit(lambda: told.append("stored"), told.append)
    with pytest.raises(StoreError):
        store.db.write("INSERT INTO jobs VALUES (?, 'f', 0, ?)", JID, b"")
    assert [type(each) for each in told] == [StoreError]
    assert MasterStore.of(config).jobs.jobs() == []


def test_targets_are_found_by_job_minion_state_and_due_time(store):
    save(store, JID, "web1", "sent", due=5)
    waiting = save(store, JID, "web2", "sent", due=20)
    save(store, JID, "web1", "succeeded")
    save(store, LATER_JID, "web3", "unmatched")
    assert store.jobs.open_targets() == store.jobs.open_targets("web2") == [waiting]
    assert (store.jobs.due_targets(19), store.jobs.due_targets(20)) == ([], [waiting])
    assert [(r.minion, r.state) for r in store.jobs.results(JID)] == [
        ("web1", "succeeded"),
        ("web2", "sent"),
    ]
    assert (store.jobs.result(JID, "web1").shown(), store.jobs.results(LATER_JID)) == (True, [])
    assert [record.job.jid for record in store.jobs.jobs(newest=1)] == [LATER_JID]


def test_pruning_spares_open_and_recent_jobs(store):
    save(store, JID, "web1", "running")
    save(store, LATER_JID, "web1", "failed", now=50)
    assert (store.jobs.prune(before=40), store.jobs.prune(before=60)) == (0, 1)
    assert [record.job.jid for record in store.jobs.jobs()] == [JID]


def test_odd_text_from_a_minion_is_stored(store):
    store.jobs.save_job(JobRecord(Job("a\0b'; --", jid=JID), 0, 0))
    assert store.jobs.job(JID).job.function == "a\0b'; --"
    assert store.jobs.target(JID, "\0") is None


def test_members_and_facts_are_replaced_and_forgotten(store):
    minions = store.minions
    for version in ("1", "2"):
        minions.save_member("hub", Member("web1", version=version))
        minions.set_fact("web1", "mine", version.encode())
    assert (minions.members(), minions.facts("mine")) == (
        [("hub", Member("web1", version="2"))],
        {"web1": b"2"},
    )
    minions.remove_members("hub", ["web1"])
    minions.forget("web1")
    assert (minions.member("hub", "web1"), minions.fact("web1", "mine")) == (None, None)


def test_an_event_is_new_once_in_any_order(store):
    numbers = [1, 2, 2, 5, 4, 1, 3, 5, 4, 6]
    seen = [store.first_sight(Event("t", b"", "e", n, 0, "web1"), 0) for n in numbers]
    assert [n for n, is_new in zip(numbers, seen, strict=True) if is_new] == [1, 2, 5, 4, 3, 6]


def test_an_outbox_keeps_order_and_sheds_events_before_results(config):
    config.outbox_max_bytes = 10_000
    outbox = MasterStore.of(config).outbox
    outbox.put(Result(JID, "succeeded"), ["top:1"])
    for number in range(30):
        outbox.put(Event("t", b"x" * 1000, "e", number, 0), ["top:1"])
    first, *events = outbox.batch(["top:1"], after=0)
    assert first.item.jid == JID
    assert [each.item.number for each in events] == list(range(30 - len(events), 30))
    assert 5 < len(events) < 10
    outbox.remove([first.number], ["top:1"])
    assert (outbox.batch(["top:1"], 0), outbox.batch(["other:1"], 0)) == (events, [])


def test_an_id_has_one_key_and_others_changes_are_noticed(config):
    keys, other = KeyStore.of(config), KeyStore.of(config)
    own, others = keys.revision(), other.revision()
    for key, standing in ((b"1", "accepted"), (b"2", "denied"), (b"3", "accepted")):
        keys.save(KeyRecord(key * 32, "web1", standing, {"role": "db"}))
    keys.db.commit()
    assert {r.key[:1]: r.standing for r in other.all()} == {b"2": "denied", b"3": "accepted"}
    assert (keys.revision() == own, other.revision() == others) == (True, False)


def test_an_old_format_is_migrated_and_a_newer_one_refused(config, store, monkeypatch):
    save(store, JID, "web1", "sent")
    store.db.commit()
    with monkeypatch.context() as patch:
        patch.setattr(master, "MIGRATIONS", [*master.MIGRATIONS, "ALTER TABLE jobs ADD note TEXT"])
        assert MasterStore.of(config).db.rows("SELECT jid, note FROM jobs") == [(JID, None)]
    with pytest.raises(StoreError, match="from a newer Saltern"):
        MasterStore.of(config)


def test_the_outbox_and_the_memory_of_events_keep_to_their_retention(store):
    old, recent = (Event("t", b"", epoch, 1, 0, "web1") for epoch in ("old", "recent"))
    for event, now in ((old, 0), (recent, RETENTION)):
        store.first_sight(event, now)
        store.outbox.put(event, ["top:1"])
        store.advance_age(RETENTION / 2 + 1, now + 1)
    assert [each.item for each in store.outbox.batch(["top:1"], 0)] == [recent]
    assert [store.first_sight(event, RETENTION) for event in (old, recent)] == [True, False]
