"""The program behind `client.ssh`. Its stdin is a socket to its caller."""

import contextlib
import signal
import socket
from typing import Any

from saltern import logs
from saltern.client.channel import Channel
from saltern.client.ssh import Ended, SshRun
from saltern.errors import ArgumentError, LinkError, SalternError, describe_os_error
from saltern.messages.base import Failure
from saltern.ssh.fanout import run_on
from saltern.ssh.roster import select

log = logs.Log("saltern.ssh")


def _serve(caller: Channel) -> None:
    run: SshRun = caller.read(SshRun)
    config = run.config
    logs.configure([logs.Sink(config.log_level, config.log_fmt_console, config.log_datefmt)])
    try:
        for outcome in run_on(run, _choose_hosts(run)):
            for function, result in outcome.earlier:
                text = "%s: the earlier job %s (%s) is '%s'"
                log.warning(text, result.minion, result.jid, function, result.state)
            caller.write(outcome.shown)
    except SalternError as error:
        caller.write(Ended(Failure.of(error)))
    except OSError as error:
        caller.write(Ended(Failure("CommandError", [describe_os_error(error)])))
    else:
        caller.write(Ended())


def _choose_hosts(run: SshRun) -> dict[str, Any]:
    entries = select(run.config, run.job.target, run.job.target_type)
    if run.subset is not None:
        import random

        if run.subset < 1:
            raise ArgumentError("'subset' must be a number above 0")
        chosen = sorted(random.sample(list(entries), min(run.subset, len(entries))))
        entries = {minion: entries[minion] for minion in chosen}
    if run.batch is not None:
        from saltern.client.batches import batch_size

        run.config.ssh_max_procs = batch_size(run.batch, len(entries))
    return entries


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(LinkError, KeyboardInterrupt), socket.socket(fileno=0) as connection:
        _serve(Channel(connection, "caller"))
