"""What differs between a master that has its store to itself and one of a cluster."""

from collections.abc import Callable, Coroutine
from typing import Any

from saltern.daemon.running import Tasks
from saltern.master.fleet.sessions import Sessions
from saltern.master.jobs.dispatch import Hop

Duty = Callable[[], Coroutine[Any, Any, None]]


class Alone:
    def __init__(self, tasks: Tasks, sessions: Sessions) -> None:
        self._tasks, self._sessions = tasks, sessions

    def hop(self, via: str, minion: str) -> Hop | None:
        return self._sessions.hop(via, minion)

    def catch_up(self) -> None:
        """Have the directory be current, and stay so until the next commit."""

    def while_leading(self, duty: Duty) -> None:
        """Run something on exactly one master."""
        self._tasks.start(duty())

    async def run(self) -> None:
        """Keep in step with the other masters."""
