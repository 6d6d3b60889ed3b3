"""The job's own process: a minion's node, with the session in place of the daemon."""

import os
import time
from collections.abc import Callable
from importlib import import_module
from typing import Any

from saltern import logs
from saltern.config import MinionConfig
from saltern.config.loading import load_role
from saltern.daemon.results import make_result
from saltern.errors import PillarError, SalternError, describe_os_error
from saltern.messages import local
from saltern.messages.base import Request
from saltern.messages.jobs import Job
from saltern.messages.link import FetchPillar
from saltern.minion.connection import MinionConnection
from saltern.minion.jobs.execution import execute
from saltern.minion.node import MinionNode
from saltern.registry import Context
from saltern.registry.running import Returned
from saltern.ssh.protocol import ENROLL, Finished, Start
from saltern.ssh.remote.folder import Folder
from saltern.ssh.remote.job_files import read_job_files

log = logs.Log(__name__)

# These ask a daemon to keep something for later jobs, and here each job starts afresh.
_NEEDLESS = (local.RefreshPillar, local.SetGrains, local.GrainsFailed, local.SetEnvironment)
_FOR_STATES = (
    "saltern.engine.runner",
    "saltern.render.jinja.library",
    "saltern.render.jinja.templates",
)
# What files held before, and what templates gave, may have come from pillar.
_KEEP_NO_PILLAR = {"journal_max_size": 1, "render_reuse": False}


class _SessionConnection(MinionConnection):
    def __init__(self, config: MinionConfig, folder: Folder, applies_states: bool) -> None:
        super().__init__(config, path=folder.socket)
        self._jobs, self._applies_states = folder.jobs_of(config.id), applies_states

    def start(self, request: Request, kind: Any = Any) -> Callable[[], Any]:
        if isinstance(request, _NEEDLESS):
            return lambda: None
        if isinstance(request, local.ListRunning):
            return self._running
        if isinstance(request, local.SignalJob):
            return lambda: self._signal(request.jid, request.signal)
        answer = super().start(request, kind)
        if isinstance(request, FetchPillar) and self._applies_states:
            for module in _FOR_STATES:  # while the controller renders
                import_module(module)
        return answer

    def _running(self) -> list[dict[str, Any]]:
        return [
            {"jid": job.jid, "fun": job.function, "pid": job.pid, "arg": []}
            for job, result in read_job_files(self._jobs)
            if result.state == "running" and job.pid
        ]

    def _signal(self, jid: str, number: int) -> int | None:
        pid: int | None = next((job["pid"] for job in self._running() if job["jid"] == jid), None)
        if pid:
            os.killpg(pid, number)
        return pid


def run(start: Start, folder: Folder) -> Finished:
    began = time.time()
    try:
        config = _config(start, folder)
        logs.configure([logs.Sink(config.log_level, config.log_fmt_console, config.log_datefmt)])
        applies_states = start.job.function.startswith("state.")
        node = MinionNode(config, _SessionConnection(config, folder, applies_states))
        if start.job.function == ENROLL:
            from saltern.ssh.remote.enrolment import enroll

            returned = Returned(enroll(node, folder, start.job.kwargs), 0)
            return Finished(make_result(start.job, returned, began))
        may_differ = start.has_extensions or os.path.isdir(config.extension_modules)
        if may_differ and not _is_sync(start.job):
            _sync_extensions(Context(config, node), start.job.kwargs.get("saltenv"))
    except (SalternError, OSError) as error:
        problem = describe_os_error(error) if isinstance(error, OSError) else str(error)
        return Finished(make_result(start.job, Returned(f"ERROR: {problem}", 1), began))
    done = execute(node, start.job)
    return Finished(done.result, done.revealed, None if done.job is start.job else done.job)


def _config(start: Start, folder: Folder) -> MinionConfig:
    """A minion that is installed on the host is not disturbed, and its config is not read."""
    settings = {"root_dir": folder.home_of(start.id)} | _KEEP_NO_PILLAR | start.settings
    settings["id"] = start.id
    os.makedirs(own := os.path.join(str(settings["root_dir"]), "etc/salt"), 0o700, exist_ok=True)
    config = load_role(MinionConfig, "minion", own, settings)
    config.raw = start.settings
    config.conf_file = os.path.join(own, "roster")  # so that no file's grains replace the roster's
    return config


def _is_sync(job: Job) -> bool:
    """Such a job reports what it has copied, so nothing is copied before it."""
    called = job.args[0] if job.function == "state.single" and job.args else job.function
    return str(called).startswith("saltutil.sync_")


def _sync_extensions(ctx: Context, chosen: object) -> None:
    """There is no earlier job that could have synced them."""
    from saltern.modules.saltutil.copying import MINION_KINDS, sync_kinds

    environments = ctx.files.environments()
    having = [
        saltenv
        for saltenv in environments
        if any(ctx.files.walk(f"_{kind}", saltenv).files for kind in MINION_KINDS)
    ]
    # Where there is nothing to choose, this spares rendering pillar and the top file.
    saltenvs = ["base"] if having in ([], ["base"]) and not ctx.config.saltenv else None
    try:
        sync_kinds(ctx, None, [str(chosen)] if chosen in environments else saltenvs)
    except PillarError as error:
        log.warning("Users' modules are as they were: %s", error)
