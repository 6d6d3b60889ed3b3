"""Small things that tests of real daemons need beside the fleet itself."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from support.fleet import Fleet, poll, read, scaled

JID = re.compile(r"\d{20}_\d+")


def new_fleet():
    """As the `fleet` fixture, for a module that shares one."""
    return Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000})


def until(probe, timeout=30):
    value = poll(probe, timeout, interval=0.05)
    assert value, "the condition never came true"
    return value


def plain(node, command, *args):
    """Run a command with a node's config, and the output that a person gets."""
    return node.fleet.cli(command, "-c", str(node.config_dir), *args)


@contextlib.contextmanager
def started(node, command, *args, **popen):
    """The same in the background. Read it with `finish`."""
    argv = [node.fleet.bin_dir / command, "-c", node.config_dir, *args]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | popen
    with subprocess.Popen(
        argv,
        text=True,
        # A shell's background job inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **{"env": node.fleet.env, **streams},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def finish(process, typed=None):
    """Return the exit status and all that was printed."""
    out, err = process.communicate(typed, timeout=scaled(60))
    return process.returncode, out + err


def start_job(master, *args):
    return JID.search(master.salt("--async", *args).stdout)[0]


def states(master, jid):
    return master.run("jobs.list_job", jid).data.get("States")


def connected(master):
    return master.run("manage.status").data.get("up")


def is_alive(pid):
    state = read(Path(f"/proc/{pid}/stat")).rpartition(")")[2].split()[:1]
    return state not in ([], ["Z"])


def children(pid):
    return [int(child) for child in read(Path(f"/proc/{pid}/task/{pid}/children")).split()]


@contextlib.contextmanager
def frozen(daemon):
    os.kill(daemon.process.pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(daemon.process.pid, signal.SIGCONT)


class Latch:
    """A shell command that notes each start, and then waits until it is let go."""

    def __init__(self, folder):
        self._starts, self._go = folder / "starts", folder / "go"
        wait = f"while [ ! -e {self._go} ]; do sleep 0.05; done"
        self.command = f"echo $$ >> {self._starts}; {wait}; echo done"

    @property
    def pids(self):
        return [int(pid) for pid in read(self._starts).split()]

    def await_starts(self, count=1):
        until(lambda: len(self.pids) >= count)

    def release(self):
        self._go.touch()
