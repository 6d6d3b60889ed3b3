"""The tasks that must run on exactly one master of a cluster."""

from collections.abc import Callable, Coroutine
from typing import Any, Protocol

from saltern.daemon.running import Tasks
from saltern.logs import Log
from saltern.master.fleet.keyring import KeyRing

log = Log(__name__)

LeaderTask = Callable[[], Coroutine[Any, Any, None]]


class Coordination(Protocol):
    """What a single master and a clustered one both offer."""

    def while_leading(self, task: LeaderTask) -> None:
        """Run a task on whichever master leads."""

    async def run(self) -> None:
        """Follow the other masters."""


class Leadership:
    def __init__(self, keyring: KeyRing) -> None:
        self._keyring = keyring
        self.tasks: list[LeaderTask] = []
        self._running: Tasks | None = None
        keyring.fires_key_events = False

    @property
    def is_leader(self) -> bool:
        return self._running is not None

    def take_over(self) -> None:
        log.info("This master now leads the cluster")
        self._running, self._keyring.fires_key_events = Tasks(), True
        for task in self.tasks:
            self._running.start(task())

    def step_down(self) -> None:
        if self._running is not None:
            self._running.cancel()
        self._running, self._keyring.fires_key_events = None, False
