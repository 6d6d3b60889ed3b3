"""Running runner functions for the master itself, each in a process of its own."""

import asyncio
import contextlib
import os
import signal

from saltern.client.channel import frame
from saltern.daemon.nursery import Nursery
from saltern.daemon.requests import read_frame
from saltern.errors import CommandError, LinkError
from saltern.master.worker import RunnerOrder
from saltern.messages.jobs import Job
from saltern.registry.running import Returned


class RunnerPool:
    """Whoever calls it bounds how many it runs at once."""

    def __init__(self, nursery: Nursery) -> None:
        self._nursery = nursery

    async def run(self, job: Job) -> Returned:
        """A runner that passes `job.time_limit`, or whose caller is cancelled, is killed."""
        pid = writer = None
        try:
            async with asyncio.timeout(job.time_limit or None):
                reader, writer = await asyncio.open_unix_connection(sock=self._nursery.spawn())
                pid = await read_frame(reader, int)
                writer.write(frame(RunnerOrder(job)))
                returned: Returned = await read_frame(reader, Returned)
                pid = None
                return returned
        except TimeoutError:
            problem = f"ran past its time limit of {job.time_limit:g} s"
        except (EOFError, LinkError, CommandError):
            problem = "lost its process"
        finally:
            if writer:
                writer.close()
            if pid:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(pid, signal.SIGKILL)
        return Returned(f"ERROR: {job.function} {problem}", 1, raised=True)
