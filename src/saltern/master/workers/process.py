"""A master's worker process. It carries out orders until the master hangs up."""

import contextlib
import os
import socket
from collections.abc import Sequence
from importlib import import_module

from saltern.client.channel import Channel
from saltern.config import MasterConfig
from saltern.daemon.fork_server import Worker
from saltern.errors import LinkError
from saltern.master.workers.messages import EventsOrder, ReactionOrder, RunnerOrder, RunnerReport
from saltern.master.workers.node import MasterNode, context_for_runner
from saltern.master.workers.pillar import render
from saltern.master.workers.pillar_messages import Order
from saltern.messages.codec import unpack

AnyOrder = Order | RunnerOrder | ReactionOrder | EventsOrder


def warm_up(config: MasterConfig) -> Worker:
    import_module("saltern.render.jinja.templates")
    if config.reactor:
        import_module("saltern.master.workers.reactions")

    def serve(line: socket.socket, _: Sequence[int]) -> None:
        master = Channel(line, "master")
        with contextlib.suppress(LinkError):  # the master has retired this worker, or has stopped
            master.write(os.getpid())
            while True:
                master.write(_carry_out(config, master.read(AnyOrder)))

    return serve


def _carry_out(config: MasterConfig, order: AnyOrder) -> object:
    if isinstance(order, Order):
        return render(config, order)
    if isinstance(order, RunnerOrder):
        return RunnerReport(*MasterNode(config).perform(order.job))
    if isinstance(order, ReactionOrder):
        from saltern.master.workers.reactions import plan_reaction

        return plan_reaction(config, order)
    return _return_events(config, order.events)


def _return_events(config: MasterConfig, events: list[bytes]) -> list[str]:
    from saltern.daemon.returners import call_returner, split_returners

    problems = []
    for name in split_returners(config.event_return):
        ctx = context_for_runner(config)
        ctx.pillar = {}
        if problem := call_returner(ctx, name, "event_return", list(map(unpack, events))):
            problems.append(f"The event returner {name} failed: {problem}")
    return problems
