"""Where functions run on a master's host: in runners, reactions and pillar templates."""

import os
from typing import Any

from msgspec.structs import replace

from saltern.client.master import MasterClient
from saltern.compat.standalone import Standalone
from saltern.config import MasterConfig
from saltern.daemon.results import add_job_arguments, run_job
from saltern.errors import PillarError
from saltern.master.jobs import recording
from saltern.master.workers.pillar_sources import REMEDY, SOURCE
from saltern.messages.automation import CAUSED_BY, REACTOR_USER, RunRunner
from saltern.messages.base import Request
from saltern.messages.jobs import Job, Result
from saltern.messages.local import SendEvent
from saltern.messages.operator import FireEvent
from saltern.messages.peers import asking_minion
from saltern.pillar.presence import describe_lost
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.running import Returned
from saltern.render.hosts.grains import RecordedGrains
from saltern.render.hosts.text import host_text
from saltern.secrecy.arguments import redact_job
from saltern.secrecy.known import Secrets
from saltern.store.master import MasterStore


class MasterNode(Standalone):
    def __init__(self, master: MasterConfig, minion: str | None = None, cause: str = "") -> None:
        """`minion` is the one whose pillar it renders; `cause` is the reaction that started it."""
        super().__init__(master if minion is None else replace(master, id=minion))
        self._master, self._minion, self._cause = master, minion, cause

    def ask(self, request: Request) -> Any:
        if isinstance(request, RunRunner) and request.wait:
            # Runners that pillar templates call are not recorded: they would flood the store.
            return self.run(request.job, record=self._minion is None)
        if isinstance(request, SendEvent | FireEvent):
            cause = {f"_{CAUSED_BY}": self._cause} if self._cause else {}
            hide = self.secrets.redact
            request = FireEvent(hide(request.tag), hide(request.data) | cause)
        return MasterClient(self.config).ask(request)

    def check_sources(self, ctx: Context, found: dict[str, bool]) -> None:
        if all(found.values()) or not os.path.isdir(self._master.cachedir):
            return
        if problems := describe_lost(ctx.shared(open_store).minions.facts(SOURCE), found, REMEDY):
            raise PillarError(problems)

    def run(self, job: Job, record: bool = True) -> Returned:
        """Run a runner function in this process, as a job."""
        if not record or not recording.is_recorded(job):
            return self.perform(job)[0]
        known = Secrets(self._master)
        known.add(self.secrets.values)
        add_job_arguments(Context(self._master, self), job, "runners", known)
        listed = redact_job(job, known)
        with recording.running(self._master, listed):
            shown, result = self.perform(job)
            recording.record(self._master, listed, result)
        return shown

    def perform(self, job: Job) -> tuple[Returned, Result]:
        """What to show the caller, and what may be stored."""
        cause = self._cause or (job.jid if job.user == REACTOR_USER else "")
        node = MasterNode(self._master, cause=cause)
        node.secrets = self.secrets  # shared, so that both hide what either learns
        ctx = Context(self._master, node, JobInfo(job.jid, job.function, job.user))
        if (cause or asking_minion(job.user)) and (host := host_text(ctx)):
            # An event or a minion may have chosen any of these.
            node.trusts_override = False
            host.receive(job.args, "an argument of the runner")
            host.receive_fields(job.kwargs, "the argument")
        return run_job(ctx, job, "runners")


def context_for_runner(config: MasterConfig, job: JobInfo | None = None) -> Context:
    return Context(config, MasterNode(config), job)


def context_for_minion(config: MasterConfig, minion: str, grains: dict[str, Any]) -> Context:
    """A context to render one minion's pillar in. Its id is the one that its key proves."""
    node = MasterNode(config, minion)
    ctx = Context(node.config, node)
    host = host_text(ctx)
    assert host, "its config is a master's"
    ctx.grains = RecordedGrains(grains | {"id": minion}, host)
    return ctx


def master_config(ctx: Context) -> MasterConfig:
    assert isinstance(ctx.config, MasterConfig), "runners only ever get a master's context"
    return ctx.config


def open_store(ctx: Context) -> MasterStore:
    """For `ctx.shared`. Runners read the store directly, so they work while the master is down."""
    return MasterStore.of(master_config(ctx))
