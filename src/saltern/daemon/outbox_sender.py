"""Sending an outbox's items over one link, a limited number at a time."""

from collections.abc import Callable, Iterable

from saltern.messages.link import Deliver
from saltern.messages.sizes import weight_of
from saltern.store.outbox import Outbox

_WINDOW_ITEMS, _WINDOW_BYTES = 16, 16 * 2**20


class OutboxSender:
    """No retry timer is needed: a master that cannot store an item ends the session.

    The next session then sends everything unconfirmed again.
    """

    def __init__(self, outbox: Outbox, send: Callable[[Deliver], object]) -> None:
        self._outbox, self._send = outbox, send
        self._audiences: list[str] = []
        self._unconfirmed: dict[int, int] = {}  # sizes, by number
        self._sent_up_to = 0

    @property
    def is_idle(self) -> bool:
        return not self._unconfirmed

    def start_over(self, audiences: list[str]) -> None:
        self._audiences, self._unconfirmed, self._sent_up_to = audiences, {}, 0
        self.send_more()

    def send_more(self) -> None:
        # A few may be under way, so that one result never waits a round trip for another.
        while self._audiences and self._has_room():
            batch = self._outbox.batch(self._audiences, self._sent_up_to)
            if not batch:
                return
            for delivery in batch:
                self._unconfirmed[delivery.number] = weight_of(delivery)
                self._sent_up_to = max(self._sent_up_to, delivery.number)
                self._send(delivery)

    def confirm(self, numbers: Iterable[int]) -> None:
        if confirmed := self._unconfirmed.keys() & numbers:
            for number in confirmed:
                del self._unconfirmed[number]
            self.send_more()
            self._outbox.remove(confirmed, self._audiences)

    def _has_room(self) -> bool:
        sizes = self._unconfirmed.values()
        return len(sizes) < _WINDOW_ITEMS and sum(sizes) < _WINDOW_BYTES
