"""Steps that run on minions. Every target must answer, unless the step says otherwise."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.client.jobs import job_for, read_arguments
from saltern.config import MinionConfig
from saltern.errors import ArgumentError
from saltern.messages.codec import pack
from saltern.messages.jobs import Result
from saltern.modules.saltutil.publishing import Pace, publish, publish_over_ssh
from saltern.registry import ArgumentGroup, Context, Opaque, Outcome, ReadContext, state
from saltern.registry.running import run_function
from saltern.registry.types import Names

_UNSUPPORTED = ("ret_config", "ret_kwargs")


class Targets(ArgumentGroup, frozen=True, kw_only=True):
    tgt: Any
    tgt_type: str = "glob"
    ret: Any = ""
    ssh: bool = False  # they are hosts of a roster
    roster: str = ""
    expect_minions: bool = True  # False passes over those that are not connected
    fail_minions: Names = ()  # these may fail
    allow_fail: int = 0  # and this many others


class StateOptions(ArgumentGroup, frozen=True, kw_only=True):
    """What is passed on to the minions' `state.*` function."""

    test: bool | None = None
    pillar: Any = None
    pillarenv: str | None = None
    saltenv: str | None = None
    exclude: Any = None
    queue: Any = None
    concurrent: bool | None = None


class Summary(Struct):
    values: dict[str, Any]
    failed: list[str]  # and not in `fail_minions`
    remarks: list[str]
    jid: str


@state("salt.state", unsupported=_UNSUPPORTED)
def state_(
    ctx: ReadContext,
    name: str,
    highstate: bool = False,
    sls: Names = (),
    top: str | None = None,
    *,
    targets: Targets,
    pace: Pace,
    options: StateOptions,
) -> Opaque:
    """Run a highstate, some SLS or a top file on minions. A dry run is one on them too.

    A target that fails, or is not connected, fails the step; see `fail_minions`, `allow_fail` and
    `expect_minions`. `batch` and `subset` limit how many run it at once, and at all. With `ssh`
    the targets are hosts of the roster.

    Example:
        web-servers:
          salt.state:
            - tgt: 'web*'
            - sls: [nginx, app]
            - batch: 25%
    """
    if not (highstate or top or sls):
        raise ArgumentError("No highstate or sls specified, no execution made")
    function = "state.highstate" if highstate else "state.top" if top else "state.sls"
    args = [] if highstate else [top or ",".join(sls)]
    given = {key: getattr(options, key) for key in options.__struct_fields__}

    def run(ctx: Context, dry_run: bool) -> Outcome:
        kwargs = {key: value for key, value in given.items() if value is not None}
        kwargs |= {"test": True} if dry_run and options.test is None else {}
        if isinstance(ctx.config, MinionConfig) and ctx.config.is_masterless:
            results = [_run_locally(ctx, function, args, kwargs)]
        else:
            results = _run_on_minions(ctx, targets, pace, function, args, kwargs)
        if not results and targets.expect_minions:
            return Outcome(False, "No minions returned")
        return _state_outcome(
            _summarize(results, targets, _is_run), targets, kwargs.get("test", False)
        )

    return Opaque(run)


@state("salt.function", unsupported=_UNSUPPORTED)
def function(
    ctx: ReadContext,
    name: str,
    arg: Any = None,
    kwarg: Any = None,
    fail_function: str | None = None,
    *,
    targets: Targets,
    pace: Pace,
) -> Opaque:
    """Run an execution function on minions, which are chosen and checked as in `salt.state`.

    It fails on a minion whose exit status is not 0 or whose value is False, or for whose value
    the function `fail_function` gives something false.

    Example:
        drain:
          salt.function:
            - name: cmd.run
            - tgt: 'lb*'
            - arg: [drain web1]
    """
    args, kwargs = read_arguments(arg.split() if isinstance(arg, str) else arg, kwarg)
    check = ctx.function(fail_function) if fail_function else None

    def run(ctx: Context, dry_run: bool) -> Outcome:
        def is_good(value: Any) -> bool:
            return value is not False and (not check or bool(check.call(ctx, [value], {})))

        if dry_run:
            return Outcome(None, f"Function {name} would be executed on target {targets.tgt}")
        results = _run_on_minions(ctx, targets, pace, name, args, kwargs)
        if not results:
            return Outcome(not targets.expect_minions, "No minions responded")
        summary = _summarize(results, targets, is_good)
        passed = len(summary.failed) <= targets.allow_fail
        comment = "Function ran successfully."
        if not passed:
            comment = f"Running function {name} failed on minions: {', '.join(summary.failed)}"
        if ran := sorted(result.minion for result in results if result.returned):
            comment += f" Function {name} ran on {', '.join(ran)}."
        return _outcome(passed, comment, {"ret": summary.values} if summary.values else {}, summary)

    return Opaque(run)


def _run_on_minions(
    ctx: Context, targets: Targets, pace: Pace, name: str, args: list[Any], kwargs: dict[str, Any]
) -> list[Result]:
    from msgspec.structs import replace

    job = job_for(targets.tgt, targets.tgt_type, name, args, kwargs, targets.ret)
    pace = replace(pace, failhard=pace.failhard or ctx.config.failhard)
    if targets.ssh:
        return list(publish_over_ssh(ctx, job, pace, targets.roster))
    return list(publish(ctx, job, pace))


def _run_locally(ctx: Context, function: str, args: list[Any], kwargs: dict[str, Any]) -> Result:
    """Without a master, a minion orchestrates itself, as in Salt."""
    retcode = ctx.retcode
    returned, ctx.retcode = run_function(ctx, function, args, kwargs), retcode
    ending: Any = "failed" if returned.retcode else "succeeded"
    return Result(ctx.job.jid, ending, ctx.config.id, pack(returned.value))


def _summarize(results: list[Result], targets: Targets, is_good: Callable[[Any], bool]) -> Summary:
    summary = Summary({}, [], [], next((result.jid for result in results if result.jid), ""))
    for result in sorted(results, key=lambda result: result.minion):
        value = result.shown()
        if not result.returned:
            summary.remarks.append(f"{result.minion}: {value}")
        if result.state == "unreachable" and not targets.expect_minions:
            continue
        summary.values[result.minion] = value
        if not (result.ok and is_good(value)) and result.minion not in targets.fail_minions:
            summary.failed.append(result.minion)
    return summary


def _is_run(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(each, dict) for each in value.values())


def _state_outcome(summary: Summary, targets: Targets, was_dry_run: bool) -> Outcome:
    changed = {
        minion: value
        for minion, value in summary.values.items()
        if minion in summary.failed
        or not _is_run(value)
        or any(each.get("changes") or not each.get("result") for each in value.values())
    }
    changes = {"out": "highstate", "ret": changed} if changed else {}
    summary.remarks += [
        f"Minion {minion} returned errors: {'; '.join(map(str, value))}"
        for minion, value in changed.items()
        if isinstance(value, list)
    ]
    if len(summary.failed) > targets.allow_fail:
        return _outcome(
            False, f"Run failed on minions: {', '.join(summary.failed)}", changes, summary
        )
    comment = "States ran successfully."
    if changed:
        comment += f" Updating {', '.join(changed)}."
    if unchanged := [minion for minion in summary.values if minion not in changed]:
        comment += f" No changes made to {', '.join(unchanged)}."
    return _outcome(None if was_dry_run and changed else True, comment, changes, summary)


def _outcome(
    result: bool | None, comment: str, changes: dict[str, Any], summary: Summary
) -> Outcome:
    extra = {"__jid__": summary.jid} if summary.jid else {}
    return Outcome(result, "\n".join([comment, *summary.remarks]), changes, extra=extra)
