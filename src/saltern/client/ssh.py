"""Running a job over SSH from a runner or a state.

The work is done by a program of its own, since it forks, and its caller may have threads or an open
database.
"""

import time
from collections.abc import Iterator

from msgspec import Struct, field
from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import CommandError, LinkError
from saltern.messages.base import Failure, Message
from saltern.messages.jobs import Job, Result


class SshRun(Struct):
    config: MasterConfig
    job: Job
    batch: str | None = None
    batch_wait: float = 0
    subset: int | None = None
    failhard: bool = False
    is_for_mine: bool = False  # it only refreshes the mine, and is left out of job history
    began: float = field(default_factory=time.time)


class Outcome(Struct):
    result: Result  # as it is stored
    revealed: bytes = b""
    earlier: list[tuple[str, Result]] = []  # jobs whose connection was lost, with their functions
    was_interrupted: bool = False

    @property
    def shown(self) -> Result:
        """For the caller, who gets the value with its secrets."""
        if not self.revealed:
            return self.result
        return replace(self.result, value=self.revealed, kept=self.result.value)


class Ended(Message):
    failure: Failure | None = None


def run_over_ssh(run: SshRun) -> Iterator[Result]:
    """Give one result for every host of the roster that the job's target matches."""
    import socket
    import subprocess

    from saltern.client.channel import Channel
    from saltern.host import release

    command, descriptors = release.command("saltern.ssh.program")
    ours, theirs = socket.socketpair()
    with theirs:
        program = subprocess.Popen(command, stdin=theirs.fileno(), stdout=2, pass_fds=descriptors)
    with program, ours:
        channel = Channel(ours, "salt-ssh process")
        try:
            channel.write(run)
            while isinstance(message := channel.read(Result | Ended), Result):
                yield message
        except LinkError:
            raise CommandError("The salt-ssh process ended before all hosts had answered") from None
        except BaseException:
            program.terminate()
            raise
    if message.failure:
        raise message.failure.error()
