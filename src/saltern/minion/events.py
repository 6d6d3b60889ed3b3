"""Sending a minion's events to its masters."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.messages.codec import pack
from saltern.messages.events import MAX_EVENT_BYTES, why_tag_is_refused
from saltern.store.ledger import Ledger


class Events:
    def __init__(self, minion_id: str, ledger: Ledger, audiences: list[str]) -> None:
        self._minion_id, self._ledger, self._audiences = minion_id, ledger, audiences

    def send(self, tag: str, data: dict[str, Any]) -> None:
        """Put an event in the outbox, where it stays until each master has confirmed it."""
        if reason := why_tag_is_refused(tag, self._minion_id):
            raise ArgumentError(f"Refused: {reason}")
        if len(packed := pack(data)) > MAX_EVENT_BYTES:
            raise ArgumentError(f"An event's data may take {MAX_EVENT_BYTES} bytes at most")
        self._ledger.outbox.put(self._ledger.events.event(tag, packed), self._audiences)
