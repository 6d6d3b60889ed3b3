"""A job's connection to its minion, through which it also reaches the master."""

import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from saltern.config import Config
from saltern.errors import LinkError
from saltern.messages.base import Request

if TYPE_CHECKING:
    from saltern.client.channel import Channel

_RESTART_TIMEOUT = 60.0


class NoMinionError(LinkError):
    """No minion daemon listens on the socket."""


class MinionConnection:
    """Connects on first use, and again after a fork.

    With `survives_restart` it waits for a minion that is restarting, and repeats what is safe to.
    """

    def __init__(
        self,
        config: Config,
        master: str = "",
        survives_restart: bool = False,
        path: str | None = None,
    ) -> None:
        self._path, self._master = path or config.minion_socket, master
        self._survives_restart = survives_restart
        self._channel: Channel | None = None
        self._pid = 0

    def start(self, request: Request, kind: Any = Any) -> Callable[[], Any]:
        """Send now, and return a function that waits for the answer."""
        from saltern.client.channel import HungUpError

        channel, pid = self._connected(), os.getpid()
        try:
            wait = channel.start(request, kind)
        except HungUpError:
            channel = self._connected(broken=channel)
            wait = channel.start(request, kind)

        def answer() -> Any:
            if os.getpid() != pid:  # the answer goes to the parent, so a parallel state asks again
                return self.start(request, kind)()
            try:
                return wait()
            except HungUpError:
                if not (self._survives_restart and request.is_repeatable):
                    raise
                return self._connected(broken=channel).ask(request, kind)

        return answer

    def _connected(self, broken: "Channel | None" = None) -> "Channel":
        if self._channel is None or self._channel is broken or self._pid != os.getpid():
            self._channel, self._pid = self._connect(), os.getpid()
            if self._master:
                from saltern.messages.local import UseMaster

                self._channel.start(UseMaster(self._master))
        return self._channel

    def _connect(self) -> "Channel":
        from saltern.client.channel import Channel

        deadline = time.monotonic() + (_RESTART_TIMEOUT if self._survives_restart else 0)
        while True:
            try:
                return Channel.connect(self._path, "minion")
            except OSError as error:
                if time.monotonic() >= deadline:
                    self._survives_restart = False
                    raise NoMinionError(
                        f"This needs a running salt-minion ({self._path}: {error.strerror})"
                    ) from None
                time.sleep(0.2)
