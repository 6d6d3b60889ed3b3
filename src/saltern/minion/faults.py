"""What is wrong with the minion itself, for its log and for its masters' `fleet.status`."""

import contextlib

from saltern.errors import StoreError
from saltern.logs import Log
from saltern.messages.codec import pack
from saltern.messages.health import FAULTS, FAULTS_TAG, MAX_FAULT_LENGTH, MAX_FAULTS, FaultKind
from saltern.minion.events import Events
from saltern.store.ledger import Ledger

log = Log(__name__)


class Faults:
    def __init__(self, minion_id: str, ledger: Ledger, events: Events) -> None:
        self._tag, self._ledger, self._events = FAULTS_TAG.format(minion_id), ledger, events
        self._causes: dict[str, list[str]] = {}

    def set(self, kind: FaultKind, causes: list[str]) -> None:
        """Replace the faults of one kind. Each is logged once."""
        before = self._causes.pop(kind, [])
        if causes := [cause[:MAX_FAULT_LENGTH] for cause in causes[:MAX_FAULTS]]:
            self._causes[kind] = causes
        for cause in causes:
            if cause not in before:
                log.error("%s", cause)
        self.report()

    def report(self, again: bool = False) -> None:
        """The last report is kept, so that a fault which a restart has ended is withdrawn."""
        causes = dict(sorted(self._causes.items()))
        with contextlib.suppress(StoreError):  # logged by the ledger; the next link tries again
            if (again and causes) or pack(causes) != (self._ledger.note(FAULTS) or pack({})):
                self._events.send(self._tag, causes)
                self._ledger.set_note(FAULTS, pack(causes))
