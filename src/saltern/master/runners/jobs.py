"""Looking up jobs and their results."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import islice, takewhile
from typing import Any, Literal

from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.master.runners import _digests, _history, _plans
from saltern.master.runners._answer_size import within_limit
from saltern.master.workers.node import open_store
from saltern.messages.codec import pack, unpack_value
from saltern.messages.jobs import IN_MINIONS_QUEUE, OPEN_STATES, Result, only_match
from saltern.registry import Context, runner
from saltern.store.jobs import JobRecord, Target


@runner("jobs.list_jobs", effect="reads")
def list_jobs(
    ctx: Context,
    search_function: Any = None,
    search_target: Any = None,
    search_metadata: Any = None,
    start_time: str | None = None,
    end_time: str | None = None,
) -> dict[str, dict[str, Any]]:
    """List the stored jobs. Each search is a glob, or a list of globs.

    Example: salt-run jobs.list_jobs search_function='state.*' start_time='2026-01-31 18:00'
    """
    earliest, latest = _moment(start_time, float("-inf")), _moment(end_time, float("inf"))
    found = _search(ctx, search_function, search_target, search_metadata)
    wanted = (record for record in found if earliest <= record.created <= latest)
    return {record.job.jid: _describe(record) for record in _oldest_first(ctx, wanted)}


@runner("jobs.list_jobs_filter", effect="reads")
def list_jobs_filter(
    ctx: Context, count: int, filter_find_job: bool = True
) -> list[dict[str, Any]]:
    """List the latest jobs, oldest first. `filter_find_job` leaves out `saltutil.find_job`.

    Example: salt-run jobs.list_jobs_filter 20
    """
    found = _search(ctx, None, None, None)
    shown = (r for r in found if not (filter_find_job and r.job.function == "saltutil.find_job"))
    latest = _oldest_first(ctx, islice(shown, min(max(count, 0), 2**31)))
    return [{"JID": record.job.jid, **_describe(record)} for record in latest]


@runner("jobs.list_job", effect="reads")
def list_job(ctx: Context, jid: str) -> dict[str, Any]:
    """Describe a job, with each target's state and result.

    Example: salt-run jobs.list_job 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    record, results = _load(ctx, jid)
    return {
        "jid": jid,
        **_describe(record),
        "Minions": [result.minion for result in results],
        "States": {result.minion: result.state for result in results},
        "Result": {r.minion: _result(r) for r in results if r.state not in OPEN_STATES},
    }


@runner("jobs.print_job", effect="reads")
def print_job(ctx: Context, jid: str) -> dict[str, Any]:
    """As `jobs.list_job`, under the job's id.

    Example: salt-run jobs.print_job 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    return {jid: list_job(ctx, jid)}


@runner("jobs.last_run", effect="reads")
def last_run(ctx: Context, function: Any = None, target: Any = None, metadata: Any = None) -> Any:
    """Describe the latest job that fits; False if there is none.

    Example: salt-run jobs.last_run function=state.apply
    """
    found = _search(ctx, function, target, metadata)
    # By this master's clock: the id of a minion's own job follows that minion's.
    latest = max(found, key=lambda record: record.created, default=None)
    return print_job(ctx, latest.job.jid) if latest else False


@runner("jobs.lookup_jid", effect="reads")
def lookup_jid(
    ctx: Context, jid: str, returned: bool = True, missing: bool = False
) -> dict[str, Any]:
    """Give each target's result or, if it has ended without one, the cause.

    `missing` adds the targets that have not ended yet.

    Example: salt-run jobs.lookup_jid 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    results = _load(ctx, jid)[1]
    ctx.outputter = next((result.outputter for result in results if result.outputter), None)
    return {
        result.minion: result.shown()
        for result in results
        if (returned and result.state not in OPEN_STATES) or (missing and not result.returned)
    }


@runner("jobs.trace", effect="reads")
def trace(ctx: Context, jid: str) -> dict[str, dict[str, Any]]:
    """Show how a job travelled to each target, and when.

    `routes` has the state of each way to the target, and `path` the syndics that its result came
    through, from the top down. `started` and `finished` are by the minion's clock.

    Example: salt-run jobs.trace 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    _record(ctx, jid)
    return {
        target.minion: _trace_of(target, result, created, updated)
        for target, result, created, updated in ctx.shared(open_store).jobs.timeline(jid)
    }


@runner("jobs.exit_success", effect="reads")
def exit_success(ctx: Context, jid: str) -> dict[str, bool]:
    """Tell, for each target, whether the job has succeeded there.

    Example: salt-run jobs.exit_success 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    _record(ctx, jid)
    return {result.minion: result.ok for result in _results(ctx, jid)}


@runner("jobs.active", effect="reads")
def active(ctx: Context) -> dict[str, dict[str, Any]]:
    """List the jobs that have not ended everywhere, with each open target's state.

    `Queued` names the minions that have the job, and wait for a free slot to start it.

    Example: salt-run jobs.active
    """
    listed = {}
    for jid in dict.fromkeys(target.jid for target in ctx.shared(open_store).jobs.open_targets()):
        results = [replace(result, value=b"") for result in _results(ctx, jid)]
        listed[jid] = _describe(_record(ctx, jid)) | {
            "Running": [{r.minion: r.state} for r in results if r.state in OPEN_STATES],
            "Returned": [result.minion for result in results if result.returned],
        }
        if queued := [result.minion for result in results if result.cause == IN_MINIONS_QUEUE]:
            listed[jid]["Queued"] = queued
    return listed


@runner("jobs.history", effect="reads")
def history(
    ctx: Context,
    text: str = "",
    minion: str | None = None,
    outcome: Literal["failed", "open"] | None = None,
    function: str | None = None,
    schedule: str | None = None,
    before: str | None = None,
    limit: int = 30,
    hosts: str = "",
) -> list[dict[str, Any]]:
    """List a page of jobs, newest first, with how many of their targets are in each state.

    text: words, globs and quoted phrases, in any letter case. Each must occur in the job's id,
        function, arguments, target, user or schedule, or in one of its errors.
    minion: jobs that went to it, counting its state alone and summing up its `result`.
    hosts: jobs that went to a minion that fits this glob, in any letter case, counting those alone.
    function: a glob.
    outcome: `failed` if a target ended without success, `open` if one has not ended.
    before: the last id of the previous page.

    Example: salt-run jobs.history nginx outcome=failed
    """
    if outcome not in (None, "failed", "open"):
        raise ArgumentError(f"outcome is failed or open, not {outcome!r}")
    search = _history.Search(text, minion, outcome, function, schedule, hosts)
    found = _history.find(ctx.shared(open_store).jobs, search, before)
    return list(islice(found, min(max(limit, 0), 2**31)))


@runner("jobs.digest", effect="reads")
def digest(ctx: Context, jid: str) -> dict[str, Any]:
    """Sum up a job: a line for each target, the failures by cause, and the slowest states.

    Example: salt-run jobs.digest 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    record, jobs = _record(ctx, jid), ctx.shared(open_store).jobs
    summary = _digests.digest(_results(ctx, jid), record.job.function)
    return _history.headline(jobs, record, jobs.states(jid)) | summary


@runner("jobs.result", effect="reads")
def result_of(ctx: Context, jid: str, minion: str) -> Any:
    """Give one target's result, or the cause of its absence.

    Example: salt-run jobs.result 20260102030405060708_123456789 web1
    """
    jid = _full_id(ctx, jid)
    _record(ctx, jid)
    if not (result := ctx.shared(open_store).jobs.result(jid, minion)):
        raise ArgumentError(f"The job {jid} did not go to {minion}")
    _note_masks(ctx, [result])
    ctx.outputter = result.outputter
    return {minion: result.shown()}


@runner("jobs.plan", effect="reads", outputter="plan")
def plan(ctx: Context, jid: str) -> dict[str, Any]:
    """Show a plan for all its hosts, grouped where they are alike, with who made and applied it.

    Example: salt-run jobs.plan 20260102030405060708_123456789
    """
    jid = _full_id(ctx, jid)
    record, jobs = _record(ctx, jid), ctx.shared(open_store).jobs
    if record.job.function != "state.plan":
        raise ArgumentError(f"The job {jid} is {record.job.function}, and not state.plan")
    found = _plans.gather(_results(ctx, jid))
    groups = within_limit(ctx, found.groups, len, "use jobs.result for one minion")
    return _history.headline(jobs, record, jobs.states(jid)) | {
        "expires": found.expires,
        "groups": [{"hosts": found.groups[each]} | unpack_value(each) for each in groups],
        "no_plan": found.no_plan,
        "applied": list(_plans.attempts(jobs, jid))[::-1],
    }


def _full_id(ctx: Context, jid: str) -> str:
    """Scripts that were written for Salt keep only the first 20 digits of an id."""
    jobs = ctx.shared(open_store).jobs
    if len(jid) != 20 or not (jid.isascii() and jid.isdigit()) or jobs.job(jid):
        return jid
    earlier = jobs.search(before=f"{int(jid) + 1:020}")
    return only_match(jid, takewhile(lambda each: each.startswith(jid), earlier))


def _record(ctx: Context, jid: str) -> JobRecord:
    if not (jid.isascii() and (record := ctx.shared(open_store).jobs.job(jid))):
        raise ArgumentError(f"No job has the id {jid}, or it is older than keep_jobs_seconds")
    return record


def _load(ctx: Context, jid: str) -> tuple[JobRecord, list[Result]]:
    record = _record(ctx, jid)
    advice = "use jobs.digest, or jobs.result for one minion"
    results = within_limit(ctx, _results(ctx, jid), lambda r: len(r.value), advice)
    _note_masks(ctx, results)
    return record, results


def _note_masks(ctx: Context, results: list[Result]) -> None:
    """A template may read a state run's report, but must not take a masked value for real."""
    ctx.is_history |= any(r.is_redacted and r.outputter != "highstate" for r in results)


def _results(ctx: Context, jid: str) -> Iterator[Result]:
    """One at a time, since together they may not fit in memory."""
    jobs = ctx.shared(open_store).jobs
    return filter(None, (jobs.result(jid, minion) for minion in jobs.states(jid)))


def _search(ctx: Context, function: Any, target: Any, metadata: Any) -> Iterator[JobRecord]:
    """The jobs that fit, newest first."""
    if not isinstance(metadata, dict | None):
        raise ArgumentError("search_metadata must be a mapping")
    jobs = ctx.shared(open_store).jobs
    return (
        record
        for record in filter(None, map(jobs.job, jobs.search()))
        if _fits([(job := record.job).function], function)
        and _fits([job.target] if isinstance(job.target, str) else job.target, target)
        and (not metadata or any(job.metadata.get(k) == v for k, v in metadata.items()))
    )


def _oldest_first(ctx: Context, records: Iterable[JobRecord]) -> list[JobRecord]:
    advice = "narrow the search, or page with jobs.history"
    return within_limit(ctx, records, lambda record: len(pack(record.job)), advice)[::-1]


def _trace_of(target: Target, result: Result, created: float, updated: float) -> dict[str, Any]:
    was_sent = any(route.epoch for route in target.routes.values())
    times = {
        "sent": created if was_sent else None,
        "started": result.started,
        "finished": result.finished,
        "recorded": updated,
    }
    return {
        "state": result.state,
        **({"cause": result.cause} if result.cause else {}),
        "routes": {via or "(direct)": route.state for via, route in target.routes.items()},
        "path": result.path[::-1],
        **{name: _stamp(when) for name, when in times.items() if when is not None},
    }


def _stamp(when: float) -> str:
    try:
        return datetime.fromtimestamp(when, UTC).isoformat(timespec="milliseconds")
    except (OverflowError, ValueError, OSError):  # a minion's clock may be far off
        return str(when)


def _describe(record: JobRecord) -> dict[str, Any]:
    job = record.job
    optional = {"Metadata": job.metadata, "Schedule": job.schedule}
    return {
        "Function": job.function,
        "Arguments": job.salt_arguments,
        "Target": job.target,
        "Target-type": job.target_type,
        "User": job.user,
        "StartTime": datetime.fromtimestamp(record.created, UTC).strftime("%Y, %b %d %H:%M:%S.%f"),
    } | {key: value for key, value in optional.items() if value}


def _result(result: Result) -> dict[str, Any]:
    entry = {"return": result.shown(), "retcode": result.retcode or int(not result.ok)}
    if result.tree:
        entry["tree"] = result.tree.shown()
    return entry | {"success": result.ok} | ({"out": result.outputter} if result.outputter else {})


def _fits(names: list[str], globs: Any) -> bool:
    if not globs:
        return True
    patterns = globs if isinstance(globs, list) else str(globs).split(",")
    return any(fnmatchcase(name, str(pattern)) for name in names for pattern in patterns)


def _moment(text: str | None, default: float) -> float:
    """Times without a zone are UTC, as those in the listing are."""
    if text is None:
        return default
    from dateutil.parser import parse

    try:
        moment = parse(text)
    except (ValueError, OverflowError):
        raise ArgumentError(f"'{text}' is not a date and time") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
