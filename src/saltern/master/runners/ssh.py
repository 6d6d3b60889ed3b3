"""Hosts that are reached over SSH."""

from typing import Any

from saltern.client.jobs import job_for, read_arguments
from saltern.dialect.values import as_names
from saltern.master.workers.node import open_store
from saltern.messages.health import SSH_CONTACT
from saltern.modules.saltutil.publishing import Pace, publish_over_ssh
from saltern.registry import Context, runner
from saltern.store.minions import OWN_LINK


@runner("ssh.cmd", effect="writes")
def cmd(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = (),
    timeout: float | None = None,
    tgt_type: str = "glob",
    kwarg: Any = None,
) -> dict[str, dict[str, Any]]:
    """Run a function on hosts of the roster, and give each one's `return` and `retcode`.

    It fails unless there is at least one, and all succeed.

    Example: salt-run ssh.cmd 'web*' cmd.run arg='[uptime]'
    """
    job = job_for(tgt, tgt_type, fun, *read_arguments(arg, kwarg))
    results = list(publish_over_ssh(ctx, job, Pace(timeout=timeout)))
    ctx.retcode = int(not results or not all(result.ok for result in results))
    return {
        result.minion: {
            "id": result.minion,
            "jid": result.jid,
            "fun": fun,
            "fun_args": job.salt_arguments,
            "return": result.shown(),
            "retcode": result.retcode or int(not result.ok),
        }
        for result in results
    }


@runner("ssh.forget", effect="writes")
def forget(ctx: Context, ids: Any) -> list[str]:
    """Take hosts that have left the roster out of `fleet.status`, and list those that were in it.

    Example: salt-run ssh.forget web1,web2
    """
    store = ctx.shared(open_store)
    known = [minion for minion in as_names(ids) if store.minions.fact(minion, SSH_CONTACT)]
    for minion in known:
        if store.minions.member(OWN_LINK, minion):  # it has a minion now, which needs the rest
            store.minions.set_fact(minion, SSH_CONTACT, None)
        else:
            store.minions.forget(minion)
    store.db.commit()
    return known
