"""A job's own process, and the file that lets it survive a restart of the minion.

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
from saltern.compat.installed import scan_ahead
from saltern.config import MinionConfig
from saltern.daemon.fork_server import Worker
from saltern.daemon.results import without_value
from saltern.errors import LinkError
from saltern.messages.base import Answer
from saltern.messages.codec import expect, pack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import RenderedPillar
from saltern.minion.connection import MinionConnection
from saltern.minion.jobs.execution import execute
from saltern.minion.jobs.order import ENGINE, Order, Outcome
from saltern.minion.node import MinionNode
from saltern.registry import Context
from saltern.registry.functions import Kind, prepare

# What most jobs need. Imported once here, it costs each job nothing and is shared between them.
_PRELOADED = (
    "subprocess",
    "saltern.dialect.yaml",
    "saltern.engine.runner",
    "saltern.messages.local",
    "saltern.render.jinja.library",
    "saltern.render.jinja.rendering",
    "saltern.render.jinja.templates",
    "saltern.secrecy.redaction",
    "saltern.tree.mirror",
)
_PRELOADED_FUNCTIONS: dict[Kind, Sequence[str]] = {
    "modules": ("cmd.run", "config.get", "pillar.get", "pillar.items", "state.apply"),
    "states": ("cmd.run", "file.directory", "file.managed"),
}


class JobFile(Struct):
    """What a job's file holds. Each version of it is one line of hex, and the last one counts."""

    pid: int
    started: float
    result: Result | None = None
    format: int = 1


def warm_up(config: MinionConfig) -> Worker:
    for module in _PRELOADED:
        import_module(module)
    for kind, names in _PRELOADED_FUNCTIONS.items():
        prepare(kind, names)
    scan_ahead()
    expect(Order, Answer, RenderedPillar, Any, None)
    return lambda channel, descriptors: _run(config, channel, descriptors)


def _run(config: MinionConfig, channel: socket.socket, descriptors: Sequence[int]) -> None:
    record, minion = JobFile(os.getpid(), time.time()), Channel(channel, "minion")
    try:
        order: Order = minion.read(Order)
    except LinkError:
        return
    with contextlib.suppress(OSError):
        _append(record, descriptors[0])
    with contextlib.suppress(LinkError):
        minion.write(record.pid)
    for name, value in order.environment.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})
    config = order.job_config(config)
    connection = MinionConnection(config, order.master, survives_restart=not order.is_internal)
    node = MinionNode(config, connection, order.grains)
    node.secrets.add(order.secrets)
    node.pillar_from_order = order.pillar
    order.configure(node)
    if order.is_internal and order.job.function == ENGINE:
        _run_engine(node, order.job, channel)
        return
    done = execute(node, order.job)
    try:
        minion.write(Outcome(done.result, done.revealed))
        minion.read(None)  # the result is in the ledger
    except LinkError:
        for result in (done.result, without_value(order.job, done.result)):
            with contextlib.suppress(OSError):  # if neither fits, the job ends as interrupted
                _append(replace(record, result=result), descriptors[0])
                os.fsync(descriptors[0])
                return


def _run_engine(node: MinionNode, job: Job, channel: socket.socket) -> None:
    from saltern.daemon.engines.process import end_with_children, run_engine
    from saltern.daemon.engines.settings import configured_engines

    engine = configured_engines(node.config)[job.args[0]]
    cause = run_engine(Context(node.config, node), engine, channel)
    with contextlib.suppress(LinkError):
        Channel(channel, "minion").write(Outcome(Result(job.jid, "failed", value=pack(cause))))
    end_with_children()


def _append(record: JobFile, descriptor: int) -> None:
    size = os.fstat(descriptor).st_size
    try:
        with open(descriptor, "ab", closefd=False) as file:
            file.write(f"{pack(record).hex()}\n".encode())
    except OSError:
        os.ftruncate(descriptor, size)
        raise
