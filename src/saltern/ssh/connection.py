"""One `ssh` process, whose streams are read and written without ever waiting for too long."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable
from typing import TypeVar

from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.ssh.causes import HostError, explain

T = TypeVar("T")

_MOST_UNREAD = 3 * MAX_MESSAGE_BYTES
_ERRORS_KEPT = 2**13
_EXIT_PATIENCE = 5.0


class Connection:
    """`timeout` is the longest that the host may be silent."""

    def __init__(self, command: list[str], environment: dict[str, str], timeout: float) -> None:
        self.received = bytearray()
        self.timeout: float | None = timeout
        self.when_closed = "The connection was closed."  # the cause, unless a better one is found
        self.has_timed_out = False
        self.carries_job = False  # what comes may then hold secrets, so no cause quotes it
        self._errors = b""
        try:
            self._ssh = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | environment,
                start_new_session=True,  # so that it cannot prompt on the terminal
            )
        except FileNotFoundError:
            raise HostError("salt-ssh needs OpenSSH's ssh command, and finds none") from None
        assert self._ssh.stdin and self._ssh.stdout and self._ssh.stderr
        self._pipes = self._ssh.stdin, self._ssh.stdout, self._ssh.stderr
        self._input, self._output, self._error_output = (pipe.fileno() for pipe in self._pipes)
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
        self._open = {self._output, self._error_output}

    @property
    def is_open(self) -> bool:
        return self._output in self._open

    def send(self, data: bytes) -> None:
        """If the host has gone, the next `wait_for` says why."""
        rest = memoryview(data)
        with contextlib.suppress(BrokenPipeError):
            while rest and self.is_open:
                if self._poll(self.timeout, is_sending=True):
                    rest = rest[os.write(self._input, rest[: 2**16]) :]

    def wait_for(self, take: Callable[[bytearray], T | None]) -> T:
        """Read until `take` finds something in what has come."""
        while (found := take(self.received)) is None:
            if not self.is_open:
                raise self._closed()
            self._poll(self.timeout)
        return found

    def finish(self) -> None:
        """Let the host read all that was sent, clean up, and end by itself."""
        self._pipes[0].close()
        deadline = time.monotonic() + max(_EXIT_PATIENCE, self.timeout or 0)
        with contextlib.suppress(HostError):
            while self.is_open and (left := deadline - time.monotonic()) > 0:
                self._poll(left)

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()
        if self._ssh.poll() is None:
            os.killpg(self._ssh.pid, signal.SIGKILL)  # with its `ProxyCommand`
            self._ssh.wait()

    def _poll(self, timeout: float | None, is_sending: bool = False) -> bool:
        """Read what there is, and tell whether there is room to write."""
        poll = select.poll()
        for descriptor in self._open:
            poll.register(descriptor, select.POLLIN)
        if is_sending:
            poll.register(self._input, select.POLLOUT)
        if not (ready := dict(poll.poll(timeout and timeout * 1000))):
            self.has_timed_out = True
            raise self._explain(f"It did not answer within {timeout:g} s.")
        for descriptor in self._open & ready.keys():
            if not (data := os.read(descriptor, 2**20)):
                self._open.remove(descriptor)
            elif descriptor == self._output:
                self.received += data
            else:
                self._errors = (self._errors + data)[-_ERRORS_KEPT:]
        if len(self.received) > _MOST_UNREAD:
            raise HostError(f"It printed more than {_MOST_UNREAD >> 20} MiB.")
        return self._input in ready

    def _closed(self) -> HostError:
        # Not until the end of stderr, which a `ControlPersist` process may hold open.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._ssh.wait(1)
        with contextlib.suppress(BlockingIOError):
            self._errors += os.read(self._error_output, 2**16)
        return self._explain(self.when_closed)

    def _explain(self, otherwise: str) -> HostError:
        output = b"" if self.carries_job else self.received[-_ERRORS_KEPT:]
        return explain(
            otherwise, output.decode(errors="replace"), self._errors.decode(errors="replace")
        )

    def forget_errors(self) -> None:
        """A banner or a warning from the login explains nothing that happens later."""
        self._errors = b""
