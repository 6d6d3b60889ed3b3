"""The faults. Each is a block: entering it does the harm, and leaving it mends what can be mended.

They touch only the fleet's own processes and files. A full disk is a limit on the size of a
daemon's files, a snapshot is a copy of a frozen daemon's folder, and a clock step is libfaketime's.
"""

import contextlib
import glob
import itertools
import os
import random
import resource
import shutil
import signal
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from chaos.checker import Excuses, Run, query, read_marks, read_records
from chaos.estate import Estate, find_files, run_first, set_environment, store_of
from chaos.externals import Externals
from chaos.load import Load, client_of
from support.driving import children
from support.fleet import Master, Node, poll, write

from saltern.client.channel import Channel
from saltern.config import load_minion
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.messages.local import SendEvent

FAKETIME = next(iter(glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")), None)
# Under libfaketime, the system call that `time.sleep` makes fails.
_SLEEP_BY_SELECT = "import select, time; time.sleep = lambda s: select.select([], [], [], s)"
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

    def __init__(
        self, estate: Estate, externals: Externals, load: Load, chance: random.Random
    ) -> None:
        self._estate, self._externals, self._load, self._chance = estate, externals, load, chance
        self._copies = itertools.count()
        self.killed: set[Run] = set()
        self.forgotten: set[Run] = set()
        self.starved: set[Run] = set()
        self.erased: dict[Run, list[Result]] = {}
        self.excuses = Excuses(self.killed, self.forgotten, self.starved, self.erased)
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
            run_first(node, _SLEEP_BY_SELECT)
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

        # A minion under two sites and its clone could each get a job from a different one.
        single = [each for each in estate.minions if each.name in estate.links]
        return {
            "clone": on(self.clone, pick(single), pick(single)),
            "roll back minion": on(self.roll_back, pick(single), minion(), estate.proxy),
            "roll back master": on(self.roll_back, site(), estate.top),
            "stop daemon": on(partial(self.stop_part, is_daemon=True), site(), minion()),
            "stop workers": on(partial(self.stop_part, is_daemon=False), estate.top, minion()),
            "hang": [
                ("ext_pillar", self.hang_pillar),
                ("git", self._externals.git_hung),
                ("logs", self._externals.logs_hung),
            ],
            "no descriptors": on(self.use_up_descriptors, *keepers(), pick(estate.syndics)),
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
        for _ in range(2):  # again for those that were forked meanwhile
            _for_each_process(node, lambda pid: os.kill(pid, signal.SIGSTOP))
        yield
        _for_each_process(node, lambda pid: os.kill(pid, signal.SIGCONT))

    @contextlib.contextmanager
    def stop_part(self, node: Node, is_daemon: bool) -> Block:
        """Either the daemon alone, or all its other processes."""

        def stop(pid: int) -> None:
            if (pid == node.process.pid) == is_daemon:
                os.kill(pid, signal.SIGSTOP)

        _for_each_process(node, stop)
        yield
        _for_each_process(node, lambda pid: os.kill(pid, signal.SIGCONT))

    @contextlib.contextmanager
    def clone(self, minion: Node) -> Block:
        """The clone takes over while the original is cut off, and then the two compete."""
        estate, link = self._estate, self._estate.links[minion.name]
        clone = estate.new_clone(minion, next(self._copies))
        shutil.copytree(minion.config["pki_dir"], clone.config["pki_dir"])
        cache = _cache_of(minion).relative_to(minion.config["root_dir"])
        self._snapshot(minion, clone.config["root_dir"] / cache)
        with self._excusing(self.forgotten, [minion]), self._excusing(self.killed, [minion]):
            self._start_slow_job([minion])
            link.cut()
            clone.start()
            estate.wait_until_whole()
            link.restore()
            yield
            _kill(clone)
            estate.wait_until_whole()

    @contextlib.contextmanager
    def roll_back(self, node: Node) -> Block:
        """It goes back to before some jobs that have run, and one that is running."""
        estate, snapshot = self._estate, self._estate.fleet.root / f"snapshot{next(self._copies)}"
        is_top, cache = node is estate.top, _cache_of(node)
        hosts = [] if isinstance(node, Master) else [node]
        affected = estate.targets if is_top else hosts or estate.below(node)
        with contextlib.ExitStack() as excusing:
            if is_top:  # what was open in its snapshot is open again afterwards
                excusing.enter_context(self._excusing(self.forgotten, affected))
            self._snapshot(node, snapshot)
            yield
            if not is_top:
                excusing.enter_context(self._excusing(self.forgotten, affected))
            self._start_slow_job(affected)
            with self._excusing(self.killed, hosts):
                _kill(node)
            if is_top:
                for run, results in read_records(store_of(node)).items():
                    self.erased.setdefault(run, []).extend(results)
            shutil.rmtree(cache)
            snapshot.rename(cache)
            node.start()
            estate.wait_until_whole()

    @contextlib.contextmanager
    def hang_pillar(self) -> Block:
        with self._externals.pillar_hung():
            self._estate.top.salt("--async", "*", "saltutil.refresh_pillar")
            yield

    @contextlib.contextmanager
    def use_up_descriptors(self, node: Node) -> Block:
        pid = node.process.pid
        usual = resource.prlimit(pid, resource.RLIMIT_NOFILE)
        in_use = set(map(int, os.listdir(f"/proc/{pid}/fd")))
        first_free = next(number for number in itertools.count() if number not in in_use)
        with self._excusing(self.starved, [node]):
            resource.prlimit(pid, resource.RLIMIT_NOFILE, (first_free, usual[1]))
            yield
            _for_each_process(node, lambda p: resource.prlimit(p, resource.RLIMIT_NOFILE, usual))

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
        with self._excusing(self.starved, [node]):
            for pid in (node.process.pid, *fork_server):
                with contextlib.suppress(ProcessLookupError):  # a git fetch is a child too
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
        with self._damaging(site, store_of(site), self._estate.below(site)):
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
            for name in ("tree", "templates", "renders")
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
            path = load_minion(str(minion.config_dir)).minion_socket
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

    def _snapshot(self, node: Node, copy: Path) -> None:
        """Half are as a backup of its files, and half as an image of its disk."""
        self._estate.wait_until_whole()
        with self.stop(node):
            shutil.copytree(_cache_of(node), copy, ignore=shutil.ignore_patterns("*-shm"))
        if self._chance.random() < 0.5:  # an image keeps the files' times, and needs a boot
            (database,) = (*copy.glob("ledger.db"), *copy.glob("store.db"))
            query(database, "UPDATE place SET files = '', boot = 'an earlier one'", mode="rw")

    def _start_slow_job(self, nodes: list[Node]) -> None:
        token, marks = self._load.publish(slow=True), self._estate.marks
        poll(lambda: any(Run(token, n.name) in read_marks(marks).began for n in nodes), 5, 0.05)

    def _clock_of(self, node: Node) -> Path:
        return self._estate.fleet.root / "clocks" / node.name


def _cache_of(node: Node) -> Path:
    return find_files(node, "store.db" if isinstance(node, Master) else "ledger.db")[0].parent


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
