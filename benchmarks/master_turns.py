"""The longest turn of a master's loop in each of its large operations, in CPU time.

One process holds the master's real parts and store. Its minions are objects that answer at once,
so the figures leave out sockets and encryption, which `swarm_scale.py` includes.

Usage: python benchmarks/master_turns.py [MINIONS]
"""

import asyncio
import contextlib
import gc
import sys
import tempfile
import time
from collections import deque

from saltern.config import MasterConfig
from saltern.daemon.collector import Collector
from saltern.daemon.turns import run_steps
from saltern.master.jobs import large_jobs
from saltern.master.requests.inventory import InventoryRequests
from saltern.master.server import prune_jobs
from saltern.master.wiring import Master
from saltern.messages.codec import pack
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Job, Result
from saltern.messages.link import Assign
from saltern.messages.operator import ListPresence, Publish, Resolve
from saltern.minion.swarm import emulated_grains
from saltern.store.jobs import DIRECT
from saltern.store.keys import KeyRecord, KeyStore
from saltern.store.master import MasterStore

READ_IN_A_TURN = 256  # as the link does


class Minion:
    epoch, deadline = "e", float

    def __init__(self, name, answers):
        self._name, self._answers = name, answers

    def send(self, order):
        pack(order)
        if isinstance(order, Assign):
            self._answers.append(Result(order.job.jid, "succeeded", self._name, value=pack(True)))
        return True


async def measure(label, work):
    task, turns, own, marks = asyncio.ensure_future(work), [], [], []
    gc.callbacks[:] = [lambda *_: marks.append(time.thread_time())]  # at each start and end
    while not task.done():
        marks.clear()
        began = time.thread_time()
        await asyncio.sleep(0)
        turns.append(time.thread_time() - began)
        own.append(turns[-1] - (sum(marks[1::2]) - sum(marks[::2])))
    longest = f"{max(turns) * 1000:5.0f} ms {max(own) * 1000:9.0f} ms"
    print(f"{label:32} {longest} {sum(turns):7.2f} s", flush=True)
    return task.result()


async def ping(master, answers, count):
    async def record():
        for _ in range(0, count, READ_IN_A_TURN):
            for _ in range(min(READ_IN_A_TURN, len(answers))):
                master.dispatcher.report(DIRECT, answers.popleft())
            await asyncio.sleep(0)

    async def watch():
        seen, request = 0, Publish(Job("test.ping", target="*"), start_within=600)
        async with contextlib.aclosing(master.publisher.publish(request)) as stream:
            pack(await anext(stream))
            while seen < count:
                pack(updates := await anext(stream))
                seen += sum(result.ok for result in updates.results)

    watching = asyncio.ensure_future(watch())
    while not watching.done():
        await record()
    watching.result()


async def main(folder, count):
    config = MasterConfig(pki_dir=folder, cachedir=folder)
    store, keys, answers = MasterStore.of(config), KeyStore.of(config), deque()
    minions = {name: Minion(name, answers) for name in (f"swarm-{n:05}" for n in range(count))}
    for name in minions:
        keys.save(KeyRecord(name.encode().ljust(32), name, "accepted"))
    master = Master(config, store, keys, contextlib.AsyncExitStack())
    for number, name in enumerate(minions):
        grains = pack(emulated_grains(name, number))
        master.directory.update(Member(name, connected=True, grains=grains))
    store.db.commit()
    store.db.defer = asyncio.get_running_loop().call_soon
    master.dispatcher.find_hop = lambda via, name: minions[name]
    Collector(minions).collect()

    print(f"{f'{count} minions':32} {'turn':>8} {'without GC':>12} {'in all':>9}")
    await measure("publish and record a ping", ping(master, answers, count))
    for label, target, kind, expected in [
        ("match all", "*", "glob", count),
        ("match a grain, first", "rack:r0", "grain", min(count, 40)),
        ("match that grain again", "rack:r1", "grain", min(count - 40, 40)),
    ]:
        found = await measure(label, master.publisher.resolve(Resolve(target, kind)))
        assert len(found.connected) == expected
    list_members = InventoryRequests(store, master.directory).handlers()[ListPresence]
    assert len(await measure("list the members", list_members(None, ListPresence()))) == count
    await measure("prune that job", prune_jobs(store, keep=-3600))
    assert not store.jobs.jobs()
    unanswered = Publish(Job("test.ping", target="*"), start_within=1)
    async with contextlib.aclosing(master.publisher.publish(unanswered)) as stream:
        await anext(stream)
    master.dispatcher._now = lambda: time.time() + 3600
    await measure(
        "pass a deadline for all", run_steps(master.dispatcher.check_deadlines_in_steps())
    )
    assert len(store.jobs.minions_in(unanswered.job.jid, "unknown")) == count
    await measure("ask all again", run_steps(master.dispatcher.inquire_again_in_steps()))
    with contextlib.closing((salt_key := KeyStore.of(config)).db):
        salt_key.save(KeyRecord(bytes(32), "new", "accepted"))
    await measure("reload keys after one change", master.keyring.catch_up())
    assert "new" in master.keyring.accepted


if __name__ == "__main__":
    gc.set_threshold(10_000)  # as in a daemon
    large_jobs.SECONDS_FOR_A_TARGET = 0.01  # or other work on this machine would enlarge slices
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(temporary, int(sys.argv[1]) if sys.argv[1:] else 50_000))
