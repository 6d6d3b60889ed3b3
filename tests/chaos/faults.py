"""The faults. Each is a block: entering it does the harm, and leaving it mends what can be mended.

They touch only the fleet's own processes and files. A full disk is a limit on the size of a
daemon's files, and a clock step is libfaketime's.
"""

import contextlib
import glob
import itertools
import os
import random
import resource
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from chaos.checker import Run, read_records
from chaos.estate import Estate, find_files, set_environment, store_of
from chaos.load import Load, client_of
from support.driving import children
from support.fleet import Master, Node, poll, write

from saltern.client.channel import Channel
from saltern.config import load_minion
from saltern.messages.jobs import OPEN_STATES
from saltern.messages.local import SendEvent
from saltern.minion.connection import socket_path

FAKETIME = next(iter(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")), None)
DAMAGES = ("header", "pages", "journal")

Block = Iterator[None]
Fault = Callable[[], contextlib.AbstractContextManager[None]]


def damage(database: Path, part: str) -> None:
    """Overwrite part of a database that nobody has open."""
    journal = Path(f"{database}-wal")
    if part == "journal":  # SQLite takes this for a torn write, and drops the rest in silence
        journal.write_bytes(random.randbytes(journal.stat().st_size))
        return
    journal.unlink(missing_ok=True)
    content = database.read_bytes()
    spared = 4096 if part == "pages" and len(content) > 4096 else 0
    database.write_bytes(content[:spared] + random.randbytes(len(content) - spared))


class Faults:
    """It keeps what each fault excuses, and what went wrong that the checker could not see."""

    def __init__(self, estate: Estate, load: Load, chance: random.Random) -> None:
        self._estate, self._load, self._chance = estate, load, chance
        self.killed: set[Run] = set()
        self.forgotten: set[Run] = set()
        self.problems: list[str] = []
        self._damages = itertools.cycle(chance.sample(DAMAGES, len(DAMAGES)))
        for node in estate.nodes if FAKETIME else ():
            set_environment(
                node,
                LD_PRELOAD=FAKETIME,
                FAKETIME_TIMESTAMP_FILE=str(write(self._clock_of(node), "+0")),
                FAKETIME_CACHE_DURATION="1",
                FAKETIME_DONT_FAKE_MONOTONIC="1",
                FAKETIME_FORCE_MONOTONIC_FIX="0",
                NO_FAKE_STAT="1",
            )
            estate.fleet.on_close(partial(_kill, node))
        estate.top.write_state("probe.sls", "{{ 'sou' ~ 'nd' }}: test.nop")

    def deck(self, flood: int) -> dict[str, list[tuple[str, Fault]]]:
        """Each kind of fault, on one victim of each role that it can befall."""
        estate, pick = self._estate, self._chance.choice
        site, minion = partial(pick, estate.sites), partial(pick, estate.minions)

        def on(fault: Callable[..., object], *victims: Node) -> list[tuple[str, Fault]]:
            return [(victim.name, partial(fault, victim)) for victim in victims]

        def keepers() -> list[Node]:
            return [estate.top, site(), minion(), estate.proxy]

        def links() -> list[str]:
            return [f"{site().name}-hub", "near0", f"{site().name}0", estate.proxy.name]

        return {
            "kill": on(self.kill, *keepers(), pick(estate.syndics)),
            "kill supervisor": on(self.kill_supervisor, minion()),
            "stop": on(self.stop, *keepers(), pick(estate.syndics)),
            "cut": [(name, partial(self.break_link, name, False)) for name in links()],
            "silence": [(name, partial(self.break_link, name, True)) for name in links()],
            "full disk": on(self.fill_disk, *keepers()),
            "clock step": on(self.step_clock, *keepers()) if FAKETIME else [],
            "corrupt ledger": on(self.corrupt_ledger, minion(), minion(), estate.proxy),
            "corrupt store": on(self.corrupt_store, site()),
            "corrupt cache": on(self.corrupt_cache, estate.minions[0]),
            "flood": on(partial(self.flood, count=flood), minion()),
        }

    @contextlib.contextmanager
    def kill(self, node: Node) -> Block:
        with self._excusing(self.killed, [node]):
            _kill(node)
        yield
        node.start()

    @contextlib.contextmanager
    def kill_supervisor(self, minion: Node) -> Block:
        """Its jobs live on. One that it had recorded and not yet started is interrupted."""
        with self._excusing(self.killed, [minion]):
            minion.process.kill()
            minion.process.wait()
        yield
        self._estate.fleet.on_close(partial(_tidy_after_faketime, minion.process.pid))
        minion.start()

    @contextlib.contextmanager
    def stop(self, node: Node) -> Block:
        _for_each_process(node, lambda pid: os.kill(pid, signal.SIGSTOP))
        yield
        _for_each_process(node, lambda pid: os.kill(pid, signal.SIGCONT))

    @contextlib.contextmanager
    def break_link(self, name: str, silently: bool) -> Block:
        link = self._estate.links[name]
        (link.go_silent if silently else link.cut)()
        yield
        link.restore()

    @contextlib.contextmanager
    def fill_disk(self, node: Node) -> Block:
        def limit(size: int, pid: int) -> None:
            resource.prlimit(pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        # Workers inherit it from their fork server. A job's running shell must not get it.
        fork_server = [] if node is self._estate.proxy else children(node.process.pid)
        for pid in (node.process.pid, *fork_server):
            limit(0, pid)
        yield
        for _ in range(2):  # again for those that were forked meanwhile
            _for_each_process(node, partial(limit, resource.RLIM_INFINITY))

    @contextlib.contextmanager
    def step_clock(self, node: Node) -> Block:
        """A master's steps stay within `keep_jobs_seconds`, or it would prune the evidence."""
        seconds = 7200 if isinstance(node, Master) else 400 * 86_400
        write(self._clock_of(node), f"{self._chance.choice('+-')}{seconds}")
        yield
        write(self._clock_of(node), "+0")

    @contextlib.contextmanager
    def corrupt_ledger(self, node: Node) -> Block:
        with self._excusing(self.killed, [node]):
            _kill(node)
        with self._damaging(node, find_files(node, "ledger.db")[0], [node]):
            yield

    @contextlib.contextmanager
    def corrupt_store(self, site: Master) -> Block:
        _kill(site)
        below = [m for m in self._estate.minions if m.name.startswith((site.name, "both"))]
        with self._damaging(site, store_of(site), below):
            yield

    @contextlib.contextmanager
    def corrupt_cache(self, minion: Node) -> Block:
        """Its copies of the master's files and its compiled templates turn to noise."""
        top = self._estate.top

        def applies() -> bool:
            return "test_|-sound_|" in top.salt(minion.name, "state.apply", "probe").stdout

        poll(applies, 30)
        cached = [
            path
            for name in ("tree", "templates")
            for folder in find_files(minion, name)
            for path in folder.rglob("*")
            if path.is_file()
        ]
        for path in cached:
            path.write_bytes(random.randbytes(path.stat().st_size))
        yield
        if not (cached and applies()):
            self.problems.append(f"{minion.name} did not get over a corrupt cache")

    @contextlib.contextmanager
    def flood(self, minion: Node, count: int) -> Block:
        """One listener at the top never reads. Another must get each event once."""
        self._estate.wait_until_whole()
        client, heard = client_of(self._estate.top), Counter[int]()
        stalled, events = client.events(), client.events("flood", 120)

        def listen() -> None:
            for event in events:
                heard[event.data["data"]["number"]] += 1
                if len(heard) == count:
                    return

        def send() -> None:
            path = socket_path(load_minion(str(minion.config_dir)))
            with contextlib.closing(Channel.connect(path, "minion")) as channel:
                for first in range(0, count, 100):
                    numbers = range(first, min(count, first + 100))
                    sent = [SendEvent("flood", {"number": n, "pad": "x" * 200}) for n in numbers]
                    for wait in list(map(channel.start, sent)):
                        wait()

        threads = [threading.Thread(target=work, daemon=True) for work in (listen, send)]
        for thread in threads:
            thread.start()
        yield
        for thread in threads:
            thread.join()
        next(stalled)
        stalled.close()
        if heard != Counter(range(count)):
            self.problems.append(f"Of {count} events {len(heard)} came, {heard.total()} times")

    @contextlib.contextmanager
    def _excusing(self, excused: set[Run], nodes: list[Node]) -> Block:
        """Excuse the runs on these nodes that were open at any time during the block."""
        store, names = store_of(self._estate.top), {node.name for node in nodes}
        over = {
            run
            for run, results in read_records(store, names).items()
            if results[0].state not in OPEN_STATES
        }
        yield
        excused |= {Run(token, name) for token in self._load.tokens for name in names} - over

    @contextlib.contextmanager
    def _damaging(self, node: Node, database: Path, affected: list[Node]) -> Block:
        part, before = next(self._damages), node.log().count("is damaged")
        damage(database, part)
        with self._excusing(self.forgotten, affected):
            yield
            node.start()
            self._estate.wait_until_whole()
        # A journal may have held nothing that was not in the database too.
        if part != "journal" and node.log().count("is damaged") == before:
            self.problems.append(f"{node.name} did not say that {database.name} is damaged")

    def _clock_of(self, node: Node) -> Path:
        return self._estate.fleet.root / "clocks" / node.name


def _kill(node: Node) -> None:
    node.kill()
    if node.process:
        _tidy_after_faketime(node.process.pid)


def _tidy_after_faketime(pid: int) -> None:
    """It removes its shared memory only on a clean exit."""
    for name in (f"faketime_shm_{pid}", f"sem.faketime_sem_{pid}"):
        Path("/dev/shm", name).unlink(missing_ok=True)


def _for_each_process(node: Node, act: Callable[[int], object]) -> None:
    for pid in node.pids():
        with contextlib.suppress(ProcessLookupError):
            act(pid)
