"""The minion's engines."""

from functools import partial

from saltern.daemon.engines.settings import configured_engines
from saltern.daemon.engines.supervising import keep_running
from saltern.messages.jobs import Job, new_jid
from saltern.minion.agent import Agent
from saltern.minion.jobs.order import ENGINE, Order


def start_engines(agent: Agent) -> None:
    problems: dict[int, str] = {}

    async def run(number: int) -> str:
        inherited, master = agent.inherited, agent.masters.pick()
        job, name = Job(ENGINE, [number], jid=new_jid()), master.name if master else ""
        order = Order(job, name, inherited.grains, {}, inherited.environment, is_internal=True)
        async with agent.executor.run(order) as outcome:
            return str(outcome.result.shown()) if outcome.result.returned else "it lost its process"

    def report(number: int, problem: str) -> None:
        problems[number] = problem
        agent.faults.set("engine_failed", list(filter(None, problems.values())))

    for number, engine in enumerate(configured_engines(agent.config)):
        agent.tasks.start(keep_running(engine, partial(run, number), partial(report, number)))
