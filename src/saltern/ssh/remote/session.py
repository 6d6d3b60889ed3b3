"""One session on a host. It runs one job, in a process that outlives the connection."""

import contextlib
import os
import signal
import socket
import sys
import time
from importlib import import_module
from typing import NoReturn

from saltern import logs
from saltern.client.channel import Channel
from saltern.errors import LinkError, describe_os_error
from saltern.host.sockets import socket_address
from saltern.messages.jobs import Job, Result
from saltern.ssh.protocol import Alive, Earlier, Finished, Printed, Ready, Start
from saltern.ssh.remote import job_files
from saltern.ssh.remote.folder import Folder
from saltern.ssh.remote.relay import Relay, Stdio, in_thread

_LONGEST_LINE = 2**14


def main(code: str, libraries: str, session: str, nonce: str) -> NoReturn:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.argv = ["salt-call"]
    stdio, folder = Stdio(nonce), Folder(code, libraries, session)
    is_temporary = folder.path.endswith(nonce)
    stdio.send(Ready())
    import_module("saltern.ssh.remote.job")  # while the controller answers
    if not isinstance(start := stdio.read(), Start):
        folder.leave(wipe=False, is_temporary=is_temporary)
        os._exit(1)
    _serve(stdio, folder, start)
    if not (start.wipe or is_temporary):
        stdio.hang_up()  # the controller need not wait for the rest
    folder.leave(start.wipe, is_temporary)
    os._exit(0)


def _serve(stdio: Stdio, folder: Folder, start: Start) -> None:
    jobs = folder.jobs_of(start.id)
    for earlier, result in job_files.read_job_files(jobs):
        if earlier.store == start.store:
            stdio.send(Earlier(earlier.function, result))
    try:
        with socket_address(folder.socket) as address:
            listener = socket.create_server(address, family=socket.AF_UNIX)
        file = job_files.RunningJob(jobs, start.job, start.store)
        (ours, theirs), (printed, prints) = socket.socketpair(), os.pipe()
        pid = os.fork()
    except OSError as error:
        job_files.forget(jobs, [start.job.jid])
        cause = f"The job could not be started: {describe_os_error(error)}."
        stdio.send(Finished(Result(start.job.jid, "expired", cause=cause)))
        return
    if pid == 0:
        for unused in (stdio, listener, ours):
            unused.close()
        _run_job(start, folder, file, theirs, prints)
    theirs.close()
    os.close(prints)
    relay = Relay(stdio, listener)
    printer = in_thread(_pass_on_lines, printed, stdio)
    finished = _follow(pid, Channel(ours, "job"), start, stdio)
    if not finished.result.returned:
        file.note_result(finished.result)
    printer.join(0.05)  # no longer, as a program that the job left running may hold the pipe
    stdio.send(finished)
    if receipt := relay.await_receipt():
        job_files.forget(jobs, receipt.jids)
    else:
        file.sync()
    with contextlib.suppress(ChildProcessError):  # a container's process 1 may not reap it
        os.waitpid(pid, os.WNOHANG)


def _run_job(
    start: Start, folder: Folder, file: job_files.RunningJob, session: socket.socket, prints: int
) -> NoReturn:
    try:
        os.setsid()
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        for descriptor in (1, 2):
            os.dup2(prints, descriptor)
        os.close(prints)
        file.note_pid()
        from saltern.ssh.remote.job import run

        finished = run(start, folder)
        file.note_result(finished.result)
        logs.flush()
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        for descriptor in (1, 2):
            os.dup2(0, descriptor)
        Channel(session, "session").write(finished)
        os._exit(0)
    except BaseException as error:  # noqa: BLE001 - `os._exit` would otherwise hide it
        with contextlib.suppress(LinkError):
            Channel(session, "session").write(_ended(start.job, f"It met an error: {error!r}"))
    finally:
        os._exit(1)


def _follow(pid: int, job: Channel, start: Start, stdio: Stdio) -> Finished:
    limit = start.job.time_limit
    deadline = time.monotonic() + (limit or float("inf"))
    while (left := deadline - time.monotonic()) > 0:
        try:
            finished: Finished = job.read(Finished, min(start.heartbeat, left))
        except TimeoutError:
            stdio.send(Alive())
        except LinkError:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if status < 0:
                cause = f"It was ended by signal {-status}."
                return Finished(Result(start.job.jid, "killed", cause=cause))
            return _ended(start.job, f"Its process ended with status {status}.")
        else:
            return finished
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)
    return Finished(Result(start.job.jid, "killed", cause=f"It passed its limit of {limit:g} s."))


def _ended(job: Job, cause: str) -> Finished:
    return Finished(Result(job.jid, "interrupted", cause=cause))


def _pass_on_lines(descriptor: int, stdio: Stdio) -> None:
    with open(descriptor, errors="replace") as lines:
        while line := lines.readline(_LONGEST_LINE):
            stdio.send(Printed(line.rstrip("\n")))
