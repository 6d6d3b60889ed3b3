"""Orders to pause or stop a state run, which it reads before each state."""

import contextlib
import fcntl
import os
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.files import look_at, replace_file
from saltern.messages.codec import pack, unpack

EVERY_STATE = "__all__"
Orders = dict[str, dict[str, Any]]  # by state ID; each may hold `duration` or `kill`

_FORMAT = 1
_LOOK_EVERY = 0.2
_KEPT_FOR = 30 * 86_400


class Pauses:
    def __init__(self, cachedir: str, jid: str) -> None:
        self._folder, self._jid = os.path.join(cachedir, "pauses"), jid
        self._path = os.path.join(self._folder, f"{jid}.msgpack")

    def read(self) -> Orders:
        if not os.path.exists(self._path):
            return {}
        with open(self._path, "rb") as file:
            orders: Orders = unpack(file.read())["orders"]
        return orders

    @contextlib.contextmanager
    def changing(self) -> Iterator[Orders]:
        if not re.fullmatch(r"[0-9_]{1,41}", self._jid):
            raise ArgumentError(f"{self._jid!r:.100} is not a job id")
        os.makedirs(self._folder, 0o700, exist_ok=True)
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            self._prune()
            yield (orders := self.read())
            replace_file(self._path, pack({"format": _FORMAT, "orders": orders}), mode=0o600)
        finally:
            os.close(folder)

    def wait_before(self, state_id: str, on_wait: Callable[[], None]) -> bool:
        """Wait while this state is paused. Tell whether the run may go on."""
        began = time.monotonic()
        while due := {k: v for k, v in self.read().items() if k in (state_id, EVERY_STATE)}:
            if any(order.get("kill") for order in due.values()):
                return False
            on_wait()
            waited = time.monotonic() - began
            if all(waited >= order.get("duration", float("inf")) for order in due.values()):
                with self.changing() as orders:
                    for key in (key for key in due if orders.get(key) == due[key]):
                        del orders[key]
            else:
                time.sleep(_LOOK_EVERY)
        return True

    def _prune(self) -> None:
        for entry in os.scandir(self._folder):
            if (found := look_at(entry.path)) and found.st_mtime < time.time() - _KEPT_FOR:
                os.unlink(entry.path)
