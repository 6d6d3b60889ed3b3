"""Checking, storing and acknowledging the results and events that nodes deliver."""

import asyncio
import time

from msgspec.structs import replace

from saltern.config.identity import is_valid_id
from saltern.errors import NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.bus import Bus, start_tag
from saltern.master.fleet.directory import MAX_DEPTH, Directory
from saltern.master.fleet.presence import STORE_FAILED, Presence
from saltern.master.fleet.sessions import Session
from saltern.master.fleet.storage_quota import StorageQuota
from saltern.master.jobs.dispatch import Dispatcher
from saltern.master.jobs.oversized_results import OversizedResults
from saltern.messages.events import Event, why_tag_is_refused
from saltern.messages.jobs import LEDGER_STATES, Result
from saltern.messages.link import Deliver, Delivered
from saltern.store.jobs import DIRECT
from saltern.store.master import MasterStore

log = Log(__name__)

_A_MINION_MAY_REPORT = LEDGER_STATES | {"running", "unknown", "lost"}


class Deliveries:
    def __init__(
        self,
        store: MasterStore,
        directory: Directory,
        dispatcher: Dispatcher,
        bus: Bus,
        presence: Presence,
        quota: StorageQuota,
    ) -> None:
        self._store, self._directory, self._dispatcher = store, directory, dispatcher
        self._bus, self._presence = bus, presence
        self._quota, self._oversized = (
            quota,
            OversizedResults(store.db, copies=1 + len(bus.parents)),
        )
        self._throttled_log = Throttled(log)

    def receive(self, session: Session, delivery: Deliver) -> None:
        item = delivery.item
        try:
            item.path = _checked_path(session, item.path)
            if isinstance(item, Result):
                self._take_result(session, item)
            else:
                self._take_event(session, item)
        except NotPermittedError as error:
            # It is still acknowledged, or the node would send it for ever.
            message = "Dropped a message from %s: %s"
            self._throttled_log.warning(session.id, message, session.id, error)
        if delivery.number:
            self._acknowledge(session, delivery.number)

    def _acknowledge(self, session: Session, number: int) -> None:
        """After the commit, send one message with all the receipts of that commit."""

        def send_receipts() -> None:
            numbers, session.receipts = session.receipts, []
            session.send(Delivered(numbers))

        def add_receipt() -> None:
            if not session.receipts:
                asyncio.get_running_loop().call_soon(send_receipts)
            session.receipts.append(number)

        self._store.db.after_commit(
            add_receipt, lambda _: self._presence.refuse(session.connection, STORE_FAILED)
        )

    def _take_result(self, session: Session, result: Result) -> None:
        via, _ = session.route
        if via == DIRECT:
            result.minion = session.id
            if result.state not in _A_MINION_MAY_REPORT:
                raise NotPermittedError(f"a minion may not report '{result.state}'")
        if result.job is None:
            self._dispatcher.report(via, self._oversized.fit(result))
            return
        if via != DIRECT:
            self._check_grant(via, result.minion)
        if result.state not in LEDGER_STATES:
            raise NotPermittedError("a minion's own job is reported when it is over")
        result = self._oversized.fit(self._quota.admit_job(result))
        if self._dispatcher.report_own(via, result):
            self._quota.charge_job(result)
            self._store.outbox.put(result, self._bus.parents)

    def _take_event(self, session: Session, event: Event) -> None:
        is_relayed = session.role == "syndic"
        if not is_relayed:
            event.origin = session.id
        elif event.origin:
            self._check_grant(session.id, event.origin)
        if not event.tag.isprintable():
            raise NotPermittedError("its event's tag holds control characters")
        # Only a master may use the reserved tags, and it fires its minions' start events.
        is_from_a_master = is_relayed and (not event.origin or event.tag == start_tag(event.origin))
        if not is_from_a_master and (reason := why_tag_is_refused(event.tag, event.origin)):
            raise NotPermittedError(reason)
        if self._quota.admits_event(event):
            self._bus.accept(replace(event, time=min(event.time, time.time())))

    def _check_grant(self, syndic: str, minion: str) -> None:
        # The id is checked too: a glob matches `web/x.paris`, which in a tag reads as `web`.
        if not (is_valid_id(minion) and self._directory.may_speak_for(syndic, minion)):
            problem = "is outside its grant, or is accepted here directly"
            raise NotPermittedError(f"{minion:.255} {problem}")


def _checked_path(session: Session, claimed: list[str]) -> list[str]:
    """The syndics that an item has come through, ending with the sender."""
    if session.role != "syndic":
        return []
    if len(claimed) >= MAX_DEPTH:
        raise NotPermittedError(f"it came through more than {MAX_DEPTH} syndics")
    if not all(map(is_valid_id, claimed)):
        raise NotPermittedError("its path holds something that is no id")
    return [*claimed, session.id]
