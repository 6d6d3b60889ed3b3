"""Running functions on a `site` as jobs that have an id and a user."""

from saltern.daemon.results import run_job
from saltern.messages.jobs import Job, new_jid
from saltern.registry.context import JobInfo


def new_job(site, user="root"):
    ctx = site.context()
    ctx.job = JobInfo(new_jid(), user=user)
    return ctx


def run_as_job(site, function, /, *args, user="root", **kwargs):
    """Give what the caller gets, and the result that a master would store."""
    ctx = new_job(site, user)
    return run_job(ctx, Job(function, list(args), kwargs, ctx.job.jid, user))


def as_job(site, function, /, *args, **kwargs):
    returned, result = run_as_job(site, function, *args, **kwargs)
    return result.jid, returned
