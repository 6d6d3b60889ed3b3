"""Damage, and the limits on what a ledger and a store keep."""

import asyncio
import shutil
import sqlite3

import pytest

from saltern.errors import RestartError
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.store.ledger import Ledger
from saltern.store.master import MasterStore
from saltern.store.outbox import RETENTION
from saltern.store.recovery import restarting_if_damaged, until_damaged
from saltern.store.sqlite import DamagedError

DAY = 86_400


def jid(number):
    return f"20260101000000000000_{number}"


def record(ledger, number, value=None):
    ledger.add(jid(number), Job("cmd.run", jid=jid(number)), ["store"], keep_for=DAY)
    if value:
        ledger.set_result(Result(jid(number), "succeeded", value=pack(value)))
    ledger.db.commit()


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "live/ledger.db")


@pytest.mark.parametrize("loses_journal", [False, True])
def test_a_ledger_keeps_its_epoch_only_if_it_has_all_its_commits(path, tmp_path, loses_journal):
    ledger = Ledger.open(path)
    record(ledger, 1)
    ledger.db.rows("PRAGMA wal_checkpoint")
    record(ledger, 2)
    crashed = shutil.copytree(tmp_path / "live", tmp_path / "crashed")
    if loses_journal:
        (crashed / "ledger.db-wal").write_bytes(b"noise" * 5000)
    after = Ledger.open(str(crashed / "ledger.db"))
    assert after.find(jid(1))
    assert (after.find(jid(2)) is None, after.epoch != ledger.epoch) == (loses_journal,) * 2
    assert Ledger.open(str(crashed / "ledger.db")).epoch == after.epoch


@pytest.mark.parametrize("count", [b"", b"\xff\xfe", b"another-epoch 99\n"])
def test_a_damaged_count_harms_nothing(path, tmp_path, count):
    epoch = Ledger.open(path).epoch
    (tmp_path / "live/ledger.db-count").write_bytes(count)
    assert Ledger.open(path).epoch == epoch


def test_a_ledger_with_an_unreadable_job_is_set_aside(path, tmp_path):
    ledger = Ledger.open(path)
    record(ledger, 1)
    ledger.db.write("UPDATE jobs SET job = x'c1'")
    ledger.db.close()
    assert Ledger.open(path).epoch != ledger.epoch
    (aside,) = tmp_path.glob("live/ledger.db.damaged-*")
    assert sqlite3.connect(aside).execute("SELECT jid FROM jobs").fetchall() == [(jid(1),)]


def test_damage_that_shows_later_restarts_the_daemon_without_the_file(tmp_path):
    file = tmp_path / "store.db"
    MasterStore(str(file)).db.close()
    store = MasterStore(str(file))
    (page,) = store.db.row("SELECT rootpage FROM sqlite_master WHERE name = 'members'")
    with file.open("r+b") as raw:
        raw.seek((page - 1) * 4096)
        raw.write(b"\xff" * 4096)

    async def serve():
        watcher = asyncio.ensure_future(until_damaged(store.db))
        await asyncio.sleep(0)
        with pytest.raises(DamagedError):
            store.minions.members()
        await watcher

    with pytest.raises(RestartError), restarting_if_damaged(str(file), "job store"):
        asyncio.run(serve())
    assert MasterStore(str(file)).epoch != store.epoch


def test_damaged_keys_are_not_set_aside_with_the_store(tmp_path):
    (store := tmp_path / "store.db").touch()
    with pytest.raises(DamagedError), restarting_if_damaged(str(store), "job store"):
        raise DamagedError(str(tmp_path / "keys.db"), "file is not a database")
    assert store.exists()


def test_a_ledger_stops_growing_after_a_day(path):
    ledger, pages = Ledger(path), []
    for hour in range(96):
        for number in range(5):
            record(ledger, hour * 5 + number, "x" * 500)
        ledger.advance_age(3600)
        pages.append(ledger.db.row("PRAGMA page_count")[0])
    assert ledger.db.row("SELECT count(*) FROM jobs") == (24 * 5,)
    assert pages[-1] <= pages[30] + 2


def test_a_ledger_gives_up_old_values_and_never_a_verdict(path):
    ledger = Ledger(path, outbox_limit=25_000)
    for number in range(5):
        record(ledger, number, "x" * 10_000)
    ledger.advance_age(1)
    results = [ledger.find(jid(number)).result for number in range(5)]
    assert all(result.ok for result in results)
    assert ["no longer keeps" in result.shown() for result in results] == [True] * 3 + [False] * 2


def test_what_no_master_takes_leaves_a_ledger_in_the_end(path):
    ledger = Ledger(path)
    ledger.outbox.put(Result(jid(1), "succeeded"), ["a store that is no more"])
    ledger.advance_age(RETENTION)
    ledger.outbox.put(Result(jid(2), "succeeded"), ["a store that is no more"])
    assert len(ledger.outbox.batch(["a store that is no more"], 0)) == 2
    ledger.advance_age(1)
    assert [d.item.jid for d in ledger.outbox.batch(["a store that is no more"], 0)] == [jid(2)]
