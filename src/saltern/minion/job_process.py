"""The life of a job's own process, and the file by which it outlasts its minion.

The minion locks the job's file before the fork and passes the lock on, so "the lock is free" always
means "the job is over". The job writes its pid there, and its result if the minion has gone.
"""

import contextlib
import os
import socket
import time
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.client.channel import Channel
from saltern.config import MinionConfig
from saltern.daemon.nursery import Worker
from saltern.errors import LinkError
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result
from saltern.minion.execution import execute
from saltern.minion.line import Line
from saltern.minion.node import MinionNode

# What most jobs need. Imported once here, it costs each job nothing and is shared between them.
_WARM = (
    "subprocess",
    "saltern.dialect.yaml",
    "saltern.engine.runner",
    "saltern.modules.cmd.run",
    "saltern.modules.pillar",
    "saltern.modules.state.apply",
    "saltern.render.jinja.templates",
    "saltern.states.cmd.run",
    "saltern.states.file.directory",
    "saltern.states.file.managed",
    "saltern.tree.mirror",
)


class Order(Struct):
    job: Job
    master: str  # the upstream that it should ask
    grains: bytes | None  # None: collect them
    settings: dict[str, Any]
    environment: dict[str, str | None]
    is_chore: bool = False
    secrets: list[str] = []  # decrypted values among its arguments

    @property
    def precedes_pillar(self) -> bool:
        """The minion's own pillar waits for this job, which must therefore not wait for it."""
        return self.is_chore and self.job.function == "saltutil.sync_grains"


class Outcome(Struct):
    result: Result
    revealed: bytes = b""  # the value with its secrets, if the result has them hidden


class Trace(Struct):
    """What a job's file holds. Each version of it is one line of hex, and the last one counts."""

    pid: int
    started: float
    result: Result | None = None
    format: int = 1


def warm_up(config: MinionConfig) -> Worker:
    for module in _WARM:
        import_module(module)
    return lambda line, descriptors: _run(config, line, descriptors)


def _run(config: MinionConfig, line: socket.socket, descriptors: Sequence[int]) -> None:
    trace, minion = Trace(os.getpid(), time.time()), Channel(line, "minion")
    try:
        order: Order = minion.read(Order)
    except LinkError:
        return
    with contextlib.suppress(OSError):
        _leave(trace, descriptors[0])
    with contextlib.suppress(LinkError):
        minion.write(trace.pid)
    for name, value in order.environment.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    config = replace(config, **order.settings)
    node = MinionNode(config, Line(config, order.master, patient=not order.is_chore), order.grains)
    node.keep_secret(order.secrets)
    node.keeps_pillar &= not order.precedes_pillar
    node.allow_stale_pillar = order.job.allow_stale_pillar
    result, revealed = execute(node, order.job)
    try:
        minion.write(Outcome(result, revealed))
        minion.read(None)  # the result is in the ledger
    except LinkError:
        _leave(replace(trace, result=result), descriptors[0])
        os.fsync(descriptors[0])


def _leave(trace: Trace, descriptor: int) -> None:
    with open(descriptor, "a", closefd=False) as file:
        file.write(pack(trace).hex() + "\n")
