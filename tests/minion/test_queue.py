"""The limit on jobs at once."""

import asyncio

import pytest

from saltern.link.pacing import clock
from saltern.messages.jobs import Job
from saltern.minion.jobs import queue as module
from saltern.minion.jobs.queue import JobQueue, NotStartedError


async def enter(queue, jid, *args, start_by=None):
    task = asyncio.create_task(queue.enter(Job("test.arg", list(args), jid=jid), start_by))
    await asyncio.sleep(0)
    return task


def test_jobs_start_in_order_as_slots_come_free():
    async def run():
        queue = JobQueue(2)
        tasks = [await enter(queue, jid) for jid in "1234"]
        assert queue.waiting == ["3", "4"]
        queue.leave("2")
        await tasks[2]
        assert queue.waiting == ["4"] and queue.is_full

    asyncio.run(run())


@pytest.mark.parametrize("gets_a_slot", [False, True])
def test_no_job_leaves_the_queue_to_start_after_its_deadline(gets_a_slot):
    async def run():
        queue = JobQueue(1)
        queue.count_running("1")
        late = await enter(queue, "2", start_by=clock() - 1)
        if gets_a_slot:
            queue.leave("1")
        with pytest.raises(NotStartedError, match="start deadline"):
            await late
        queue.leave("2")
        assert (queue.waiting, queue.is_full) == ([], not gets_a_slot)

    asyncio.run(run())


@pytest.mark.parametrize(("limit", "value"), [("MAX_WAITING", 1), ("MAX_WAITING_BYTES", 1500)])
def test_the_queue_is_bounded(monkeypatch, limit, value):
    monkeypatch.setattr(module, limit, value)

    async def run():
        queue = JobQueue(1)
        tasks = [await enter(queue, jid, "x" * 1000) for jid in "123"]
        with pytest.raises(NotStartedError, match="is full"):
            await tasks[2]
        assert queue.waiting == ["2"]

    asyncio.run(run())


def test_a_job_that_waits_for_another_makes_room_for_it():
    async def run():
        queue = JobQueue(1)
        tasks = [await enter(queue, jid) for jid in "123"]
        with queue.extra_slot():
            await tasks[1]
        queue.leave("2")
        assert queue.waiting == ["3"]

    asyncio.run(run())
