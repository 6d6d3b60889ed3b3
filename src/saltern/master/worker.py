"""A master's worker process: it renders pillar again and again, or runs one runner."""

import contextlib
import os
import socket
from collections.abc import Sequence
from importlib import import_module

from msgspec import Struct

from saltern.client.channel import Channel
from saltern.config import MasterConfig
from saltern.daemon.nursery import Worker
from saltern.errors import LinkError
from saltern.master.node import context_for_runner
from saltern.master.pillar_orders import Order
from saltern.messages.jobs import Job
from saltern.registry.context import JobInfo
from saltern.registry.running import run_function


class RunnerOrder(Struct, tag=True):
    job: Job


def warm_up(config: MasterConfig) -> Worker:
    from saltern.master.pillar_worker import render

    import_module("saltern.render.jinja.templates")

    def serve(line: socket.socket, _: Sequence[int]) -> None:
        master = Channel(line, "master")
        with contextlib.suppress(LinkError):  # the master has retired this worker, or has stopped
            master.write(os.getpid())
            while isinstance(order := master.read(Order | RunnerOrder), Order):
                master.write(render(config, order))
            job = order.job
            ctx = context_for_runner(config, JobInfo(job.jid, job.function, job.user))
            master.write(run_function(ctx, job.function, job.args, job.kwargs, "runners"))

    return serve
