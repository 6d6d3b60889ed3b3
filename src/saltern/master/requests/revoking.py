"""A minion's request to have its own key deleted."""

import asyncio

from saltern.config import MasterConfig
from saltern.daemon.running import Tasks
from saltern.errors import NotPermittedError
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.sessions import Session
from saltern.messages.keys import RevokeKey

_GRACE = 3.0  # seconds in which the job that asked can still deliver its result


class Revocations:
    def __init__(self, config: MasterConfig, keyring: KeyRing, tasks: Tasks) -> None:
        self._config, self._keyring, self._tasks = config, keyring, tasks
        self._asked: set[str] = set()

    def ask(self, session: Session, _: RevokeKey) -> None:
        if not self._config.allow_minion_key_revoke:
            raise NotPermittedError("The master does not set allow_minion_key_revoke")
        if session.id not in self._asked:
            self._asked.add(session.id)
            self._tasks.start(self._revoke(session.id))

    async def _revoke(self, minion: str) -> None:
        record = self._keyring.accepted.get(minion)
        try:
            await asyncio.sleep(_GRACE)
        finally:  # even if the master is stopping
            self._asked.discard(minion)
            if record:
                self._keyring.delete(record)
