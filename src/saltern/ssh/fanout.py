"""Running a job on many hosts, each from a process of its own, so that none delays another."""

import contextlib
import os
import selectors
import signal
import time
from collections import deque
from collections.abc import Iterator
from typing import Any, NoReturn

from msgspec import Struct

from saltern import logs
from saltern.client.ssh import Outcome, SshRun
from saltern.errors import LinkError
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Result, State
from saltern.ssh.visit import Visit, prepare

log = logs.Log(__name__)


class _Worker(Struct):
    minion: str
    pid: int
    received: bytearray


def run_on(run: SshRun, entries: dict[str, Any]) -> Iterator[Outcome]:
    """Give one outcome for every entry. After Ctrl-C it still gives them all, and then raises."""
    if len(entries) != 1:
        yield from _Fanout(run, entries).outcomes() if entries else ()
        return
    [(minion, entry)] = entries.items()
    yield (outcome := Visit(run, minion, entry, is_only=True).make())
    if outcome.was_interrupted:
        raise KeyboardInterrupt


class _Fanout:
    def __init__(self, run: SshRun, entries: dict[str, Any]) -> None:
        self._run, self._waiting = run, deque(entries.items())
        self._workers = selectors.DefaultSelector()
        self._free_at = deque([0.0] * min(run.config.ssh_max_procs, len(entries)))
        self._stopped = ""  # why no more hosts are started

    def outcomes(self) -> Iterator[Outcome]:
        from saltern.ssh.records import Records

        prepare(self._run)
        if not self._run.is_for_mine:
            with contextlib.closing(Records(self._run.config)) as records:
                records.begin(self._run.job, dict(self._waiting))
        try:
            yield from self._follow()
        except KeyboardInterrupt:
            self._stopped = "salt-ssh was interrupted."
            self._interrupt_workers()
            yield from self._follow()
            raise
        finally:
            self._interrupt_workers()
            self._workers.close()

    def _follow(self) -> Iterator[Outcome]:
        while self._workers.get_map() or (self._waiting and not self._stopped):
            while self._can_start and self._free_at[0] <= time.monotonic():
                self._free_at.popleft()
                self._start(*self._waiting.popleft())
            pause = max(0, self._free_at[0] - time.monotonic()) if self._can_start else None
            for key, _ in self._workers.select(pause):
                if data := os.read(key.fd, 2**20):
                    key.data.received += data
                else:
                    yield self._finish(key.fd, key.data)
        while self._waiting:
            yield self._record(self._waiting.popleft()[0], "expired", self._stopped)

    @property
    def _can_start(self) -> bool:
        return bool(self._waiting and self._free_at and not self._stopped)

    def _start(self, minion: str, entry: Any) -> None:
        reading, writing = os.pipe()
        # Held back so that a worker is never without its handler, nor unknown to this process.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
        try:
            if (pid := os.fork()) == 0:
                for descriptor in (reading, *self._workers.get_map()):
                    os.close(descriptor)  # type: ignore[arg-type]
                _work(Visit(self._run, minion, entry, is_only=False), writing)
            self._workers.register(reading, selectors.EVENT_READ, _Worker(minion, pid, bytearray()))
        finally:
            os.close(writing)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGTERM])

    def _finish(self, descriptor: int, worker: _Worker) -> Outcome:
        self._workers.unregister(descriptor)
        os.close(descriptor)
        os.waitpid(worker.pid, 0)
        try:
            outcome: Outcome = unpack(bytes(worker.received), Outcome)
        except LinkError:
            outcome = self._record(worker.minion, "unknown", "Its process on the controller died.")
        if outcome.result.state == "unreachable":  # as in a batch of minions, it stops nothing
            self._free_at.appendleft(0)
            return outcome
        self._free_at.append(time.monotonic() + self._run.batch_wait)
        if self._run.failhard and not outcome.result.ok:
            self._stopped = self._stopped or f"The run stopped when {worker.minion} failed."
        return outcome

    def _record(self, minion: str, state: State, cause: str) -> Outcome:
        from saltern.ssh.records import Records

        result = Result(self._run.job.jid, state, minion, cause=cause)
        with contextlib.closing(Records(self._run.config)) as records:
            records.end(result, was_tried=False)
        return Outcome(result)

    def _interrupt_workers(self) -> None:
        for key in self._workers.get_map().values():
            os.kill(key.data.pid, signal.SIGTERM)


def _work(visit: Visit, output: int) -> NoReturn:
    def interrupt_once(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt

    try:
        signal.signal(signal.SIGINT, lambda *_: None)  # the parent passes it on, as SIGTERM
        signal.signal(signal.SIGTERM, interrupt_once)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT, signal.SIGTERM])
        outcome = visit.make()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        with contextlib.suppress(BrokenPipeError), open(output, "wb") as parent:
            parent.write(pack(outcome))
    except Exception:  # `os._exit` would otherwise hide it
        log.exception("A host's process failed unexpectedly")
    finally:
        logs.flush()
        os._exit(0)
