"""Seeing and stopping the jobs that run on a minion."""

import signal
from typing import Any

from msgspec import convert

from saltern.errors import ArgumentError, LinkError
from saltern.messages.jobs import Result, only_match
from saltern.messages.local import FindResult, ListRunning, SignalJob
from saltern.registry import Context, execution


@execution("saltutil.running", effect="reads", on="minion")
def running(ctx: Context) -> list[dict[str, Any]]:
    """List the jobs that are running, apart from this one.

    One that waits for a free slot has `queued: True`, and no pid.

    Example: salt '*' saltutil.running
    """
    try:
        jobs = ctx.node.ask(ListRunning())
    except LinkError:
        if not getattr(ctx.config, "is_masterless", False):
            raise
        return []  # a masterless host seldom has a daemon
    return [job for job in jobs if job["jid"] != ctx.job.jid]


@execution("saltutil.is_running", effect="reads", on="minion")
def is_running(ctx: Context, fun: str) -> list[dict[str, Any]]:
    """List the running jobs whose function fits a glob.

    Example: salt '*' saltutil.is_running 'state.*'
    """
    from fnmatch import fnmatchcase

    return [job for job in running(ctx) if fnmatchcase(job["fun"], fun)]


@execution("saltutil.find_job", effect="reads", on="minion")
def find_job(ctx: Context, jid: str) -> dict[str, Any]:
    """Describe a running job; empty if it is not running here.

    Example: salt '*' saltutil.find_job 20260102030405060708_123456789
    """
    jobs = {job["jid"]: job for job in running(ctx)}
    return jobs.get(only_match(jid, jobs), {})


@execution("saltutil.find_cached_job", effect="reads", on="minion")
def find_cached_job(ctx: Context, jid: str) -> dict[str, Any] | None:
    """Give the result of a recent job from this minion's own ledger, with its secrets hidden.

    Example: salt '*' saltutil.find_cached_job 20260102030405060708_123456789
    """
    if not (found := ctx.node.ask(FindResult(jid))):
        return None
    result = convert(found, Result)
    facts = {"id": ctx.config.id, "jid": jid, "return": result.shown(), "success": result.ok}
    return facts | {"retcode": result.retcode or int(not result.ok)}


@execution("saltutil.signal_job", effect="writes", on="minion")
def signal_job(ctx: Context, jid: str, sig: int) -> str:
    """Send a signal to a job and to the commands that it runs; "" if it is not running here.

    Example: salt '*' saltutil.signal_job 20260102030405060708_123456789 15
    """
    if sig not in signal.valid_signals():
        raise ArgumentError(f"{sig} is not a signal")
    if len(jid) == 20:
        jid = only_match(jid, (job["jid"] for job in running(ctx)))
    pid = ctx.node.ask(SignalJob(jid, int(sig)))
    return "" if pid is None else f"Signal {int(sig)} sent to job {jid} at pid {pid}"


@execution("saltutil.term_job", effect="writes", on="minion")
def term_job(ctx: Context, jid: str) -> str:
    """Stop a job with SIGTERM.

    Example: salt '*' saltutil.term_job 20260102030405060708_123456789
    """
    return signal_job(ctx, jid, signal.SIGTERM)


@execution("saltutil.kill_job", effect="writes", on="minion")
def kill_job(ctx: Context, jid: str) -> str:
    """Stop a job with SIGKILL.

    Example: salt '*' saltutil.kill_job 20260102030405060708_123456789
    """
    return signal_job(ctx, jid, signal.SIGKILL)


@execution("saltutil.term_all_jobs", effect="writes", on="minion")
def term_all_jobs(ctx: Context) -> list[str]:
    """Stop every other job with SIGTERM.

    Example: salt '*' saltutil.term_all_jobs
    """
    return [term_job(ctx, jid) for jid in _queued_first(ctx)]


@execution("saltutil.kill_all_jobs", effect="writes", on="minion")
def kill_all_jobs(ctx: Context) -> list[str]:
    """Stop every other job with SIGKILL.

    Example: salt '*' saltutil.kill_all_jobs
    """
    return [kill_job(ctx, jid) for jid in _queued_first(ctx)]


def _queued_first(ctx: Context) -> list[str]:
    """Stopping a running job first would let a queued one start."""
    return [job["jid"] for job in sorted(running(ctx), key=lambda job: not job.get("queued"))]
