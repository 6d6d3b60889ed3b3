"""A master's worker process. It runs tasks until the master disconnects."""

import contextlib
import os
import socket
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from saltern.client.channel import Channel
from saltern.config import MasterConfig
from saltern.daemon.fork_server import Worker
from saltern.errors import LinkError
from saltern.master.workers.messages import (
    EngineTask,
    EventsTask,
    PillarTask,
    ReactionTask,
    ReuseTask,
    RunnerReply,
    RunnerTask,
)
from saltern.master.workers.node import MasterNode, context_for_runner
from saltern.master.workers.pillar import render, reuse_all
from saltern.master.workers.pillar_reuse import PillarReuse
from saltern.messages.codec import unpack
from saltern.pillar.preloading import preload_renderers

Task = PillarTask | ReuseTask | RunnerTask | ReactionTask | EventsTask | EngineTask


def warm_up(config: MasterConfig) -> Worker:
    preload_renderers()  # here all workers share their memory
    if config.render_reuse:
        import_module("saltern.render.reuse.encrypted")
    if config.reactor:
        import_module("saltern.master.workers.reactions")
    reuse = PillarReuse(config)

    def serve(connection: socket.socket, _: Sequence[int]) -> None:
        master = Channel(connection, "master")
        with contextlib.suppress(LinkError):  # the master has retired this worker, or has stopped
            master.write(os.getpid())
            while True:
                if isinstance(task := master.read(Task), EngineTask):
                    _run_engine(config, task, connection)
                master.write(_run(config, task, reuse))

    return serve


def _run(
    config: MasterConfig,
    task: PillarTask | ReuseTask | RunnerTask | ReactionTask | EventsTask,
    reuse: PillarReuse,
) -> object:
    if isinstance(task, PillarTask):
        return render(config, task, reuse=reuse)
    if isinstance(task, ReuseTask):
        return reuse_all(config, task.tasks, reuse)
    if isinstance(task, RunnerTask):
        return RunnerReply(*MasterNode(config).perform(task.job))
    if isinstance(task, ReactionTask):
        from saltern.master.workers.reactions import plan_reaction

        return plan_reaction(config, task)
    return _return_events(config, task.events)


def _run_engine(config: MasterConfig, task: EngineTask, master: socket.socket) -> NoReturn:
    from saltern.daemon.engines.process import end_with_children, run_engine

    ctx = context_for_runner(config)
    ctx.pillar = {}
    cause = run_engine(ctx, task.engine, master)
    with contextlib.suppress(LinkError):
        Channel(master, "master").write(cause)
    end_with_children()


def _return_events(config: MasterConfig, events: list[bytes]) -> list[str]:
    from saltern.daemon.returners import call_returner, split_returners

    problems = []
    for name in split_returners(config.event_return):
        ctx = context_for_runner(config)
        ctx.pillar = {}
        if problem := call_returner(ctx, name, "event_return", list(map(unpack, events))):
            problems.append(f"The event returner {name} failed: {problem}")
    return problems
