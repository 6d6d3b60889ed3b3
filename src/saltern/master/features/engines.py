"""The master's engines."""

from functools import partial

from saltern.config import MasterConfig
from saltern.daemon.engines.settings import configured_engines
from saltern.daemon.engines.supervising import keep_running
from saltern.daemon.running import Tasks
from saltern.logs import Log
from saltern.master.bus import Bus
from saltern.master.workers.messages import EngineTask
from saltern.master.workers.pool import WorkerError, Workers

log = Log(__name__)


def start_engines(config: MasterConfig, workers: Workers, bus: Bus, tasks: Tasks) -> None:
    async def run(task: EngineTask) -> str:
        try:
            return str(await workers.ask(task, str, None))
        except WorkerError as error:
            return f"it {error}"

    def report(name: str, problem: str) -> None:
        if problem:
            log.error("%s", problem)
            bus.fire("salt/engines/error", {"engine": name, "error": problem})

    for engine in configured_engines(config):
        if engine.module != "reactor":  # which is a part of the master
            task = EngineTask(engine)
            tasks.start(keep_running(engine, partial(run, task), partial(report, engine.name)))
