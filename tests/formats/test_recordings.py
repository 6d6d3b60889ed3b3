"""This version reads all that any version has recorded."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest
from formats import record
from formats.record import EVENT, JID, MASTER, RECORDINGS, RESULT, RUNNING_JID
from formats.samples import kind_named

from saltern import __version__
from saltern.config import MinionConfig
from saltern.engine.plans.saved import SavedPlans
from saltern.errors import LinkError
from saltern.link.trust import Trust
from saltern.messages.codec import pack, unpack
from saltern.minion.jobs.executor import ProcessExecutor
from saltern.ops.in_place import InPlaceWriter
from saltern.ops.journal import read_journal
from saltern.store.keys import KeyStore
from saltern.store.ledger import Ledger
from saltern.store.master import MasterStore


@pytest.fixture(params=sorted(folder.name for folder in RECORDINGS.iterdir()))
def old(request, tmp_path):
    """A copy, since opening a store migrates it."""
    return Path(shutil.copytree(RECORDINGS / request.param, tmp_path / "old"))


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    record.record(folder := tmp_path_factory.mktemp("formats") / "new")
    return folder


def messages_in(folder):
    return json.loads((folder / "messages.json").read_text())


def keeps(later, earlier):
    """Whether all of `earlier` is there. Fields may have been added."""
    if isinstance(earlier, dict):
        return all(key in later and keeps(later[key], value) for key, value in earlier.items())
    if isinstance(earlier, list):
        return len(later) >= len(earlier) and all(map(keeps, later, earlier))
    return later == earlier


def tables(database):
    names = database.rows("SELECT type, name FROM sqlite_master")
    return {name: database.rows(f"PRAGMA {kind}_info({name})") for kind, name in names}


def test_every_message_is_read_and_loses_nothing(old):
    for name, variants in messages_in(old).items():
        for data in map(bytes.fromhex, variants):
            again = pack(unpack(data, kind_named(name)))
            assert keeps(unpack(again), unpack(data)), name


def test_a_lost_or_changed_field_would_be_noticed():
    assert keeps({"a": [1, 2], "b": 3}, {"a": [1]})
    assert not any(keeps(later, {"a": [1]}) for later in ({}, {"a": []}, {"a": [2]}))


def test_keys(old, new):
    store = KeyStore(str(old))
    assert store.all() == record.KEYS
    assert tables(store.db) == tables(KeyStore(str(new)).db)


def test_a_masters_store(old, new):
    store = MasterStore(str(old / "store.db"))
    assert [each.job for each in store.jobs.jobs()] == [record.JOB, record.RUNNING_JOB]
    assert (store.jobs.results(JID), store.jobs.open_targets()) == ([RESULT], [record.OPEN_TARGET])
    assert store.minions.members() == [("hub", record.MEMBER)]
    assert unpack(store.minions.fact("web1", "pillar")) == {"tier": "gold"}
    assert not store.first_sight(EVENT, 13)
    assert (store.resume(pytest.fail), store.epochs.doubt(store.epoch)) == ("restarted", "")
    assert [each.item for each in store.outbox.batch([MASTER], 0)] == [RESULT, EVENT]
    assert tables(store.db) == tables(MasterStore(str(new / "store.db")).db)


def test_a_ledger(old, new):
    ledger = Ledger.open(str(old / "ledger.db"))
    assert ledger.find(JID).result == RESULT
    assert [(e.job, e.audiences) for e in ledger.unfinished()] == [(record.RUNNING_JOB, ["store"])]
    assert ledger.note("note") == b"kept"
    # Jobs that were open during the upgrade carry the ledger's own epoch.
    assert (ledger.start, ledger.epochs.doubt(ledger.epoch)) == ("restarted", "")
    assert [each.item for each in ledger.outbox.batch([MASTER], 0)] == [RESULT, EVENT]
    assert tables(ledger.db) == tables(Ledger(str(new / "ledger.db")).db)


def test_the_result_that_a_job_left_during_an_upgrade(old):
    async def adopt():
        executor = ProcessExecutor(MinionConfig(cachedir=str(old)), fork_server=None)
        async with executor.adopt(record.RUNNING_JOB) as outcome:
            return outcome.result

    result = asyncio.run(adopt())
    assert (result.jid, result.state, result.retcode) == (RUNNING_JID, "failed", 2)


def test_pinned_masters(old):
    trust = Trust(str(old / "minion_master.curve"))
    trust.check(MASTER, record.MASTER_KEY)
    with pytest.raises(LinkError, match="its key has changed"):
        trust.check(MASTER, b"x" * 32)


def test_this_version_is_recorded_as_it_is(new):
    recorded, current = messages_in(RECORDINGS / __version__), messages_in(new)
    stale = [name for name in current if recorded.get(name) != current[name]]
    assert not stale, "see tests/formats/record.py"


def test_a_recording_is_never_overwritten(new):
    with pytest.raises(FileExistsError):
        record.record(new)


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*/journal")), ids=lambda p: p.parent.name)
def test_journal(path):
    header, entries = read_journal(str(path))
    assert header.jid == JID
    assert [(entry.op, entry.undo, entry.contents) for entry in entries] == [
        (op, [op], {record.DIGEST: b"old"}) for op in record.OPS[: max(len(entries), 12)]
    ]
    ((_, interrupted),) = InPlaceWriter(str(path.with_name("recovery"))).interrupted()
    assert interrupted == "/etc/motd"


@pytest.mark.parametrize("path", sorted(RECORDINGS.glob("*/plans")), ids=lambda p: p.parent.name)
def test_a_saved_plan(path):
    assert SavedPlans(str(path.parent)).load(JID) == record.PLAN
