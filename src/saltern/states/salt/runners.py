"""Steps that run on the master."""

import contextlib
from typing import Any

from saltern.client.jobs import check_wheel, read_arguments, read_keywords
from saltern.errors import ArgumentError
from saltern.messages.automation import RunRunner
from saltern.messages.jobs import Job
from saltern.modules.saltutil.publishing import local_master
from saltern.modules.saltutil.runner import call_runner, received, runner_job
from saltern.registry import Context, Opaque, Outcome, ReadContext, state
from saltern.registry.running import Returned


@state("salt.runner")
def runner(
    ctx: ReadContext,
    name: str,
    arg: Any = None,
    kwarg: Any = None,
    saltenv: str | None = None,
    **kwargs: Any,
) -> Opaque:
    """Run a runner function with the step's other arguments. It fails if the runner does.

    Example:
        databases:
          salt.runner:
            - name: state.orchestrate
            - mods: orch.db
    """
    args, keywords = read_arguments(arg, kwarg)
    if (found := ctx.find(name, "runners")) and "saltenv" in found.keywords():
        keywords.setdefault("saltenv", saltenv or ctx.saltenv)
    return _step("Runner", name, args, keywords | kwargs)


@state("salt.wheel")
def wheel(ctx: ReadContext, name: str, **kwargs: Any) -> Opaque:
    """Run a wheel function with the step's other arguments.

    Example:
        retire-web1:
          salt.wheel:
            - name: key.delete
            - match: web1
    """
    return _step("Wheel", check_wheel(name), [], kwargs)


def _step(kind: str, name: str, args: list[Any], kwargs: dict[str, Any]) -> Opaque:
    def run(ctx: Context, dry_run: bool) -> Outcome:
        if dry_run:
            return Outcome(None, f"{kind} function '{name}' would be executed.")
        job, returned = call_runner(ctx, name, args, kwargs)
        passed = _passed(returned)
        comment = f"{kind} function '{name}' {'executed' if passed else 'failed'}."
        return Outcome(passed, comment, {"return": returned.value}, extra={"__jid__": job.jid})

    return Opaque(run)


@state("salt.parallel_runners")
def parallel_runners(ctx: ReadContext, name: str, runners: Any) -> Opaque:
    """Run several runner functions at once, each in a process of the running master's.

    `runners` maps IDs to a `name` (by default the ID), with `kwarg` and `arg`.

    Example:
        both-sites:
          salt.parallel_runners:
            - runners:
                paris: [name: state.orchestrate, kwarg: {mods: orch.paris}]
                tokyo: [name: state.orchestrate, kwarg: {mods: orch.tokyo}]
    """
    declared = {runners: None} if isinstance(runners, str) else runners
    if not isinstance(declared, dict):
        raise ArgumentError("'runners' must be a runner's name, or a mapping of IDs to runners")

    def run(ctx: Context, dry_run: bool) -> Outcome:
        from saltern.client.master import MasterClient

        jobs = {key: _job(ctx, key, read_keywords(given)) for key, given in declared.items()}
        if dry_run:
            return Outcome(None, f"Runners {', '.join(map(str, jobs))} would be executed.")
        with contextlib.closing(MasterClient(local_master(ctx)).connect()) as channel:
            waits = {key: channel.start(RunRunner(job), Returned) for key, job in jobs.items()}
            ended: dict[Any, Returned] = {key: received(ctx, wait()) for key, wait in waits.items()}
        changes = {"ret": {key: returned.value for key, returned in ended.items()}}
        if failed := [str(key) for key, returned in ended.items() if not _passed(returned)]:
            plural = "s" if len(failed) > 1 else ""
            return Outcome(False, f"Runner{plural} {', '.join(failed)} failed.", changes)
        return Outcome(True, "All runner functions executed successfully.", changes)

    return Opaque(run)


def _job(ctx: Context, key: Any, given: dict[str, Any]) -> Job:
    if unknown := given.keys() - {"name", "arg", "kwarg"}:
        raise ArgumentError(f"The runner {key} has '{min(unknown)}', which belongs under 'kwarg'")
    arguments = read_arguments(given.get("arg"), given.get("kwarg"))
    return runner_job(ctx, str(given.get("name", key)), *arguments)


def _passed(returned: Returned) -> bool:
    """Users' runners also report failure in Salt's other ways."""
    value = returned.value if isinstance(returned.value, dict) else {}
    return not (returned.retcode or "Error" in value or value.get("exit_code"))
