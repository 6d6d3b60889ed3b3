"""Work that hangs must not keep other work waiting."""

import asyncio
import os
import signal
import threading
from functools import partial
from types import SimpleNamespace

import pytest

from saltern.config import MasterConfig
from saltern.daemon import hang_guard
from saltern.errors import StoreError, TimeLimitError, TreeError
from saltern.master.access import operators
from saltern.master.fleet import fairness
from saltern.master.fleet.fairness import FairPool, FairSlots, QueueTimeoutError
from saltern.master.requests import files
from saltern.messages.files import TakeSnapshot
from saltern.store.master import MasterStore


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(fairness, "MIN_PATIENCE", 0.02)
    monkeypatch.setattr(hang_guard, "PATIENCE", 0.05)


@pytest.fixture
def hang():
    """A call that blocks until the test ends."""
    released = threading.Event()
    yield lambda *_: released.wait()
    released.set()


class Source:
    """Hangs for the sick until it is mended."""

    def __init__(self):
        self.mended, self.starts, self.running, self.most = asyncio.Event(), [], 0, 0

    async def render(self, owner):
        self.starts.append(owner)
        self.running += 1
        try:
            await asyncio.sleep(0)
            await asyncio.sleep(0)
            self.most = max(self.most, self.running)
            if owner.startswith("sick"):
                await self.mended.wait()
            return owner
        finally:
            self.running -= 1

    def ask(self, pool, owner):
        return asyncio.ensure_future(pool.run(owner, partial(self.render, owner)))


def test_a_well_owner_passes_any_number_of_sick_ones():
    async def scenario():
        source, pool = Source(), FairPool(2, 4, 60, bool)
        names = [f"sick{number}" for number in range(200)]
        sick = [source.ask(pool, name) for name in names]
        assert await source.ask(pool, "well") == "well"
        assert source.starts.index("well") <= 3
        while len(source.starts) < 20:  # the slow lane has overflowed
            await asyncio.sleep(0.01)
        assert await source.ask(pool, "later") == "later"
        assert source.most <= 6
        source.mended.set()
        assert await asyncio.gather(*sick) == names

    asyncio.run(scenario())


def test_the_wait_for_the_slow_lane_ends_and_no_place_is_lost():
    async def scenario():
        source, pool = Source(), FairPool(1, 1, 0.05, bool)
        sick = [source.ask(pool, f"sick{number}") for number in range(4)]
        (ended, *_), _ = await asyncio.wait(sick, return_when=asyncio.FIRST_COMPLETED)
        assert isinstance(ended.exception(), QueueTimeoutError)
        for task in sick:
            task.cancel()
        await asyncio.gather(*sick, return_exceptions=True)
        source.mended.set()
        assert [await source.ask(pool, name) for name in ("sick0", "well")] == ["sick0", "well"]

    asyncio.run(scenario())


def test_an_owner_with_no_slot_gets_one_of_the_reserve():
    async def scenario():
        slots, inside, done = FairSlots(2, reserve=1), [], asyncio.Event()

        async def hold(owner):
            async with slots.taken(owner):
                inside.append(owner)
                await done.wait()

        tasks = [asyncio.ensure_future(hold(owner)) for owner in "aaaabc"]
        await asyncio.sleep(0)
        assert inside == ["a", "a", "b"]
        tasks[2].cancel()
        tasks[0].cancel()
        while len(inside) < 4:
            await asyncio.sleep(0)
        assert inside == ["a", "a", "b", "c"]
        done.set()
        await asyncio.wait(tasks)
        assert inside.count("a") == 3

    asyncio.run(scenario())


def test_a_hung_call_is_waited_for_once(hang):
    guard, calls = hang_guard.HangGuard("The mount"), []
    for function in (hang, lambda: calls.append("made")):
        with pytest.raises(TimeLimitError, match="The mount does not answer"):
            guard.call(function)
    assert calls == []


def test_a_hung_user_database_refuses_other_users_but_not_the_owner(hang, monkeypatch):
    monkeypatch.setattr(operators, "_user_database", hang_guard.HangGuard("The user database"))
    monkeypatch.setattr(operators.pwd, "getpwuid", hang)
    with pytest.raises(TimeLimitError, match="name of uid 54321"):
        operators.Operator(54321).is_named_by("*")
    assert operators.Operator(os.geteuid()).is_owner


def test_a_dead_file_root_fails_its_requests_and_minions_still_link(hang, monkeypatch, tmp_path):
    monkeypatch.setattr(files, "TIME_LIMIT", 0.05)
    monkeypatch.setattr(files.TreeServer, "answer", hang)
    monkeypatch.setattr(files.FileService, "_has_grains_folder", hang)
    service = files.FileService(
        MasterConfig(file_roots={"base": [str(tmp_path)]}), MasterStore(":memory:")
    )
    assert service.may_have_custom_grains() is True
    with pytest.raises(TreeError, match="could not read file_roots"):
        asyncio.run(service.handlers()[TakeSnapshot](SimpleNamespace(id="web1"), TakeSnapshot()))
    service.close()


@pytest.mark.system
def test_a_frozen_database_fails_its_statement(postgres, monkeypatch):
    from saltern.store import postgres as store

    monkeypatch.setattr(store, "STATEMENT_SECONDS", 1)
    db = store.PostgresDatabase(postgres.new_database())
    (backend,) = db.row("SELECT pg_backend_pid()")
    os.kill(backend, signal.SIGSTOP)
    try:
        with pytest.raises(StoreError, match="no answer in 1 s"):
            db.row("SELECT 1")
    finally:
        os.kill(backend, signal.SIGCONT)
    db.resume(db.connect())
    assert db.row("SELECT 1") == (1,)
    db.close()
