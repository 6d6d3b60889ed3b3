"""Taking back what a job changed."""

import time
from operator import attrgetter
from typing import Any

from saltern.engine.low import Result
from saltern.engine.results import result_of
from saltern.engine.session import STATE_FAILED, Options, host_lock
from saltern.engine.undoing import Undo
from saltern.errors import ArgumentError
from saltern.ops.journal import Entry, Record, read_records
from saltern.registry import Context, Outcome, execution
from saltern.registry.chunk import Chunk


@execution("state.undo", effect="writes", on="minion", outputter="highstate")
def undo(
    ctx: Context, jid: Any, *, test: bool | None = None, queue: Any = None
) -> dict[str, Result]:
    """Restore the files, links, folders, modes and owners that a job changed, last first.

    Services that watch them are triggered. What was edited since is left alone, and fails the job.
    What has no inverse, such as a command, is listed with `no_inverse`.

    test: only report. queue: as for `state.apply`.

    Example: salt 'web*' state.undo 20270301020740000127_093210671
    """
    # Pillar is not rendered: it may be what the change broke.
    dry_run = bool(ctx.opts["test"] or ctx.grains.get("test") is True) if test is None else test
    with host_lock(ctx, Options(queue=queue)):
        records = _records_of(ctx, str(jid))
        if not dry_run:
            ctx.applier.recover()
        results = Undo(ctx, records, dry_run).run()
        if not dry_run:
            ctx.applier.journal.finish()
    ctx.retcode = STATE_FAILED if any(r["result"] is False for r in results.values()) else 0
    if results:
        return results
    chunk = Chunk(str(jid), str(jid), "state", "undo")
    outcome = Outcome(True, "The job changed nothing on this host that needs undoing")
    return {chunk.tag: result_of(chunk, outcome) | {"__run_num__": 0}}


@execution("state.journal", effect="reads", on="minion")
def journal(ctx: Context) -> dict[str, dict[str, Any]]:
    """List the jobs that `state.undo` can take back, oldest first, with the states that changed.

    Example: salt-call state.journal
    """
    listed = {}
    for jid, paths in ctx.applier.journal.jobs().items():
        if jid and (records := _read(paths)):
            listed[jid] = {
                "started": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(records[0].time)),
                "states": [each.label for each in records if not isinstance(each, Entry)],
                "operations": sum(isinstance(each, Entry) for each in records),
            }
    return listed


def _records_of(ctx: Context, jid: str) -> list[Record]:
    kept = ctx.applier.journal
    if jid and (paths := kept.jobs().get(jid)):
        return _read(paths)
    if jid in kept.unchanged_jobs():
        return []
    raise ArgumentError(
        f"The journal of this host has no job '{jid}': it did not run here, was a dry run, or has "
        "been pruned, or the journal is off (journal_max_age, journal_max_size). state.journal "
        "lists the jobs that it has."
    )


def _read(paths: list[str]) -> list[Record]:
    records = [record for path in paths for record in read_records(path)[1]]
    # One process's order holds even if the clock was set back.
    return records if len(paths) == 1 else sorted(records, key=attrgetter("time"))
