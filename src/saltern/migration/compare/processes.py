"""Running tasks in forked processes, so that one host's Python cannot affect another's result."""

import os
import signal
from collections.abc import Callable, Sequence
from multiprocessing import get_context
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from traceback import extract_tb
from typing import Any, TypeVar

from saltern.errors import CommandError, SalternError, describe_os_error

T = TypeVar("T")


def in_processes(
    tasks: Sequence[Callable[[], T]],
    at_once: int,
    progress: Callable[[int, int], None] | None = None,
) -> list[T | SalternError]:
    """The result of each task, or why it has none."""
    context = get_context("fork")
    waiting = list(enumerate(tasks))[::-1]
    running: dict[Any, tuple[int, BaseProcess]] = {}
    results: dict[int, T | SalternError] = {}
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                number, task = waiting.pop()
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_work, args=(task, sender))
                process.start()
                sender.close()
                running[receiver] = number, process
            for ready in wait(list(running)):
                number, finished = running.pop(ready)
                assert isinstance(ready, Connection)
                results[number] = _collect(ready, finished)
                if progress:
                    progress(len(results), len(tasks))
    finally:
        for _, unfinished in running.values():
            unfinished.terminate()
            unfinished.join()
    return [results[number] for number in range(len(tasks))]


def _work(task: Callable[[], object], sender: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    with open(os.devnull, "w") as nowhere:  # the site's Python may print, even a secret
        os.dup2(nowhere.fileno(), 1)
    try:
        result = task()
    except SalternError as error:
        result = CommandError(str(error))
    except OSError as error:
        result = CommandError(describe_os_error(error))
    except Exception as error:  # noqa: BLE001 - its text may quote pillar
        place = extract_tb(error.__traceback__)[-1]
        result = CommandError(f"{type(error).__name__} in {place.filename}, line {place.lineno}")
    sender.send(result)


def _collect(receiver: Connection, process: BaseProcess) -> Any:
    try:
        with receiver:
            return receiver.recv()
    except EOFError:
        process.join()
        if process.exitcode == -signal.SIGALRM:
            return CommandError("Saltern gave no answer in time")
        return CommandError(f"The comparing process ended with status {process.exitcode}")
    finally:
        process.join()
