"""Running states at the same time, each in a forked process."""

import os
import pickle
import select
import sys
from collections.abc import Callable
from typing import NoReturn

from saltern import logs
from saltern.engine.graph import Node
from saltern.engine.low import Result
from saltern.logs import Log

log = Log(__name__)


class Children:
    """The parallel states that are under way."""

    def __init__(self) -> None:
        self._by_pipe: dict[int, tuple[Node, int]] = {}

    def __len__(self) -> int:
        return len(self._by_pipe)

    def start(self, node: Node, work: Callable[[], Result]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        reading, writing = os.pipe()
        try:
            pid = os.fork()
            if pid == 0:
                # With no other reader left, a child whose parent has died cannot block on writing.
                for pipe in (reading, *self._by_pipe):
                    os.close(pipe)
                _serve(work, writing)
        except OSError:
            os.close(reading)
            raise
        finally:
            os.close(writing)
        self._by_pipe[reading] = node, pid

    def collect(self, wait: bool) -> list[tuple[Node, Result]]:
        """The results that are ready; with `wait`, at least one."""
        poller = select.poll()
        for pipe in self._by_pipe:
            poller.register(pipe, select.POLLIN)
        return [self._reap(pipe) for pipe, _ in poller.poll(None if wait else 0)]

    def _reap(self, pipe: int) -> tuple[Node, Result]:
        node, pid = self._by_pipe.pop(pipe)
        with open(pipe, "rb") as stream:
            try:
                result = pickle.load(stream)
            except (EOFError, pickle.UnpicklingError):
                result = None
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        if result is None:
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            comment = f"The process of this parallel state {ending} before it gave a result"
            result = {"result": False, "comment": comment}
        return node, result


def _serve(work: Callable[[], Result], pipe: int) -> NoReturn:
    status = 1
    try:
        with open(pipe, "wb") as stream:
            stream.write(pickle.dumps(work()))
        status = 0
    except Exception:
        log.exception("A parallel state could not report its result")
    finally:
        logs.flush()
        os._exit(status)
