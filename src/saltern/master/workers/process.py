"""A master's worker process. It runs tasks until the master disconnects."""

import contextlib
import os
import socket
from collections.abc import Sequence
from importlib import import_module

from saltern.client.channel import Channel
from saltern.config import MasterConfig
from saltern.daemon.fork_server import Worker
from saltern.errors import LinkError
from saltern.master.workers.messages import (
    EventsTask,
    PillarTask,
    ReactionTask,
    RunnerReply,
    RunnerTask,
)
from saltern.master.workers.node import MasterNode, context_for_runner
from saltern.master.workers.pillar import render
from saltern.messages.codec import unpack

Task = PillarTask | RunnerTask | ReactionTask | EventsTask


def warm_up(config: MasterConfig) -> Worker:
    import_module("saltern.render.jinja.templates")
    if config.reactor:
        import_module("saltern.master.workers.reactions")

    def serve(connection: socket.socket, _: Sequence[int]) -> None:
        master = Channel(connection, "master")
        with contextlib.suppress(LinkError):  # the master has retired this worker, or has stopped
            master.write(os.getpid())
            while True:
                master.write(_run(config, master.read(Task)))

    return serve


def _run(config: MasterConfig, task: Task) -> object:
    if isinstance(task, PillarTask):
        return render(config, task)
    if isinstance(task, RunnerTask):
        return RunnerReply(*MasterNode(config).perform(task.job))
    if isinstance(task, ReactionTask):
        from saltern.master.workers.reactions import plan_reaction

        return plan_reaction(config, task)
    return _return_events(config, task.events)


def _return_events(config: MasterConfig, events: list[bytes]) -> list[str]:
    from saltern.daemon.returners import call_returner, split_returners

    problems = []
    for name in split_returners(config.event_return):
        ctx = context_for_runner(config)
        ctx.pillar = {}
        if problem := call_returner(ctx, name, "event_return", list(map(unpack, events))):
            problems.append(f"The event returner {name} failed: {problem}")
    return problems
