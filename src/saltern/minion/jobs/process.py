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
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from saltern.client.channel import Channel
from saltern.compat.installed import scan_ahead
from saltern.config import MinionConfig
from saltern.daemon.fork_server import Worker
from saltern.errors import LinkError
from saltern.messages.base import Answer
from saltern.messages.codec import expect, pack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import RenderedPillar
from saltern.minion.connection import MinionConnection
from saltern.minion.jobs.execution import execute
from saltern.minion.node import MinionNode
from saltern.registry.functions import Kind, prepare

# What most jobs need. Imported once here, it costs each job nothing and is shared between them.
_WARM = (
    "subprocess",
    "saltern.dialect.yaml",
    "saltern.engine.runner",
    "saltern.messages.local",
    "saltern.render.jinja.templates",
    "saltern.tree.mirror",
)
_WARM_FUNCTIONS: dict[Kind, Sequence[str]] = {
    "modules": ("cmd.run", "config.get", "pillar.get", "pillar.items", "state.apply"),
    "states": ("cmd.run", "file.directory", "file.managed"),
}


C = TypeVar("C", bound=MinionConfig)


class Order(Struct):
    job: Job
    master: str  # the upstream that it should ask
    grains: bytes | None  # None: collect them
    settings: dict[str, Any]
    environment: dict[str, str | None]
    is_chore: bool = False
    secrets: list[str] = []  # decrypted values among its arguments
    pillar: RenderedPillar | None = None  # the minion's cached one; None: ask for it

    def adapt(self, config: C) -> C:
        """The settings to run under. Those that disable modules do not stop a minion's chores."""
        config, module = replace(config, **self.settings), self.job.function.partition(".")[0]
        if self.is_chore and module != "mine":  # to disable that one is to want no mine
            disabled, listed = config.disable_modules, config.whitelist_modules
            config.disable_modules = [n for n in disabled if n.partition(".")[0] != module]
            config.whitelist_modules = listed and [*listed, module]
        return config

    def brief(self, node: MinionNode) -> None:
        """The link and pillar wait for certain chores, which must not wait for them in turn."""
        node.allow_stale_pillar = self.job.allow_stale_pillar
        node.precedes_link = self.is_chore and self.grains is None
        if self.is_chore and self.job.function == "saltutil.sync_grains":
            node.keeps_pillar = False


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
    for kind, names in _WARM_FUNCTIONS.items():
        prepare(kind, names)
    scan_ahead()
    expect(Order, Answer, RenderedPillar, Any, None)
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
    config = order.adapt(config)
    node = MinionNode(
        config, MinionConnection(config, order.master, patient=not order.is_chore), order.grains
    )
    node.keep_secret(order.secrets)
    node.handed_pillar = order.pillar
    order.brief(node)
    result, revealed = execute(node, order.job)
    try:
        minion.write(Outcome(result, revealed))
        minion.read(None)  # the result is in the ledger
    except LinkError:
        _leave(replace(trace, result=result), descriptors[0])
        os.fsync(descriptors[0])


def _leave(trace: Trace, descriptor: int) -> None:
    with open(descriptor, "ab", closefd=False) as file:
        file.write(f"{pack(trace).hex()}\n".encode())
