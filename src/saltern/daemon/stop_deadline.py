"""Killing a daemon that does not stop when it is told to.

A daemon that is stuck in C code runs no Python, not even a signal handler. So the signal is passed
on by `faulthandler`, which is C, and the waiting is done by a shell, which takes little memory.
"""

import contextlib
import faulthandler
import os
import signal

from saltern.logs import Log

log = Log(__name__)

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
STOP_WITHIN = 5  # seconds

# A line on descriptor 3 starts the countdown. The pipe closes when the daemon exits or restarts,
# and `kill 0` then ends the shell's own process group.
_SCRIPT = """trap '' HUP INT TERM; (read -r _ <&3 && {
(sleep "$1" && kill -KILL "$2") & while read -r _ <&3; do :; done; kill -KILL 0; }) &"""


class StopDeadline:
    """Make it after the signals have their handlers, and after the last fork."""

    def __init__(self, seconds: int) -> None:
        reader, self._writer = os.pipe()
        os.set_blocking(self._writer, False)
        argv = ["sh", "-c", _SCRIPT, "saltern-stop-deadline", str(seconds), str(os.getpid())]
        files = [
            (os.POSIX_SPAWN_DUP2, reader, 3),
            *((os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_RDWR, 0) for stream in range(3)),
        ]
        try:
            shell = os.posix_spawn("/bin/sh", argv, os.environ, file_actions=files, setpgroup=0)
            os.waitpid(shell, 0)
        except OSError as error:
            log.warning("Cannot start /bin/sh (%s), so a stop has no deadline", error.strerror)
        os.close(reader)
        for number in STOP_SIGNALS:
            faulthandler.register(number, self._writer, all_threads=False, chain=True)

    def start(self) -> None:
        """For a stop that no signal asked for."""
        with contextlib.suppress(OSError):
            os.write(self._writer, b"\n")
