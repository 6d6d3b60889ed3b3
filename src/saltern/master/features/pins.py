"""Pinning this master's own minions to revisions: for a job that asks, or by a rollout's order."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import astuple, replace

from saltern.config import MasterConfig
from saltern.errors import CommandError, LinkError, SalternError, StoreError
from saltern.link.waiting import wait_until_set
from saltern.logs import Log
from saltern.master.fleet.sessions import Session
from saltern.master.jobs.dispatch import PIN_ROUTE, Dispatcher
from saltern.master.revisions.choosing import pin_of
from saltern.master.workers.pillar_sources import check_sources
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import OPEN_STATES, Result
from saltern.messages.pins import PIN, PIN_FUNCTION, KeepRevision, Pin, PinOrder, Position, ReadPin
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer

if TYPE_CHECKING:
    from saltern.master.revisions.making import RevisionMaker

log = Log(__name__)

_WAITING = "pin_order"  # a fact, under a job's id: that job may have targets to pin here
_OWNER = "(job) "
_POLL_SECONDS = 5
_SLICE = 500
_RUN_SECONDS = 3600  # for a run that began under the last pin to finish


def next_pin(pin: Pin | None, order: PinOrder, today: str = "", proposed: str = "") -> Pin | None:
    """A host's pin after an order. "begin" needs the revisions. Raises CommandError."""
    is_own = pin is not None and pin.rollout == order.rollout
    match order.action:
        case "release":
            return None if is_own else pin
        case "cancel" if pin and is_own:
            return Pin(*astuple(pin.previous)) if pin.previous else None
        case "cancel":
            return pin
        case _ if pin and not is_own and pin.rollout not in order.replaces:
            raise CommandError(
                f"It is part of the rollout {pin.rollout}. If that is over, run rollout.release on "
                "the host's own master."
            )
        case "begin" if pin:
            old = "" if pin.is_held else pin.revision
            previous = Position(pin.rollout, pin.stage, pin.new, pin.old)
            return Pin(order.rollout, "before", proposed or today, old, previous)
        case "begin":  # without a proposal, today's tree is the change and the old one is gone
            return Pin(order.rollout, "before", proposed or today, proposed and today)
        case stage if pin:
            return replace(pin, stage=stage, previous=None)
        case "undoing":
            return Pin(order.rollout, "undoing")
    raise CommandError("It has been released from the rollout.")


class Pins:
    def __init__(
        self, config: MasterConfig, store: MasterStore, sealer: Sealer, dispatcher: Dispatcher
    ) -> None:
        self._config, self._store, self._sealer = config, store, sealer
        self._dispatcher, self._facts = dispatcher, store.minions
        self._wake = asyncio.Event()
        dispatcher.observers.append(self._target_changed)
        dispatcher.commit_observers.append(self._wake_for_order)

    @cached_property
    def _maker(self) -> "RevisionMaker":
        from saltern.master.revisions.making import RevisionMaker

        check = partial(check_sources, self._facts)
        return RevisionMaker(self._config, self._store, self._sealer, check)

    def close(self) -> None:
        if "_maker" in vars(self):
            self._maker.close()

    async def keep(self, session: Session, request: KeepRevision) -> str:
        pin = pin_of(self._facts, session.id)
        revision = (pin and pin.revision) or await self._maker.of_today()
        self._store.revisions.grant(revision, session.id, time.time() + request.seconds)
        await self._store.db.committed()
        return revision

    def read(self, session: Session, _: ReadPin) -> Pin | None:
        return pin_of(self._facts, session.id)

    def prune(self) -> None:
        pins = [unpack(packed, Pin) for packed in {*self._facts.facts(PIN).values()}]
        positions = [*pins, *(pin.previous for pin in pins if pin.previous)]
        pinned = {revision for each in positions for revision in (each.old, each.new)}
        self._store.revisions.prune(time.time(), pinned)

    async def run(self) -> None:
        """Carry out the orders in the store, oldest first. One master of a cluster runs this."""
        while True:
            self._wake.clear()
            with contextlib.suppress(StoreError):  # logged, and the order is still there
                for owner in sorted(self._facts.facts(_WAITING)):
                    await self._carry_out(owner.removeprefix(_OWNER))
            await wait_until_set(self._wake, _POLL_SECONDS)

    def _target_changed(self, record: JobRecord, result: Result) -> None:
        """Every master on the way up keeps the pin, so that each can show it."""
        if record.job.function != PIN_FUNCTION or record.origin:
            return
        if result.state in OPEN_STATES:
            self._facts.set_fact(_OWNER + result.jid, _WAITING, b"yes")
        elif result.ok:
            with contextlib.suppress(LinkError):
                pin = unpack(result.value, Pin | None)
                self._facts.set_fact(result.minion, PIN, pack(pin) if pin else None)

    def _wake_for_order(self, record: JobRecord, result: Result) -> None:
        if record.job.function == PIN_FUNCTION and result.state in OPEN_STATES:
            self._wake.set()

    async def _carry_out(self, jid: str) -> None:
        record = self._store.jobs.job(jid)
        if record and self._waiting(jid):
            decide = await self._prepare(record)
            minions = self._waiting(jid)
            for start in range(0, len(minions), _SLICE):
                for minion in minions[start : start + _SLICE]:
                    self._dispatcher.report(PIN_ROUTE, self._result(jid, minion, decide))
                await self._store.db.committed()
        if not self._waiting(jid):  # a master above may have sent further targets
            self._facts.set_fact(_OWNER + jid, _WAITING, None)

    def _waiting(self, jid: str) -> list[str]:
        return [
            target.minion
            for target in self._store.jobs.open_targets_of(jid)
            if PIN_ROUTE in target.routes
        ]

    async def _prepare(self, record: JobRecord) -> Callable[[Pin | None], Pin | None]:
        try:
            order = msgspec.convert(record.job.kwargs, PinOrder)
            if order.action != "begin":
                return partial(next_pin, order=order)
            proposed = ""
            if order.states or order.pillar:
                proposed = await self._maker.of_proposal(order, may_read_folders=not record.path)
            today = await self._maker.of_today()
            await self._maker.require_sls(proposed or today, order.needs)
        except StoreError:
            raise
        except (SalternError, OSError, msgspec.ValidationError) as error:
            return partial(_refuse, str(error))
        except Exception:  # later orders must not wait behind this one for ever
            log.exception("The trees could not be pinned")
            return partial(_refuse, "Its master could not read its trees; see that master's log.")
        return partial(next_pin, order=order, today=today, proposed=proposed)

    def _result(self, jid: str, minion: str, decide: Callable[[Pin | None], Pin | None]) -> Result:
        before, now = pin_of(self._facts, minion), time.time()
        try:
            after = decide(before)
        except CommandError as error:
            return Result(
                jid, "failed", minion, pack(f"ERROR: {error}"), 1, started=now, finished=now
            )
        if before and before.revision not in ("", after and after.revision):
            self._store.revisions.grant(before.revision, minion, now + _RUN_SECONDS)
        return Result(jid, "succeeded", minion, pack(after), started=now, finished=now)


def _refuse(cause: str, pin: Pin | None) -> Pin | None:
    raise CommandError(cause)
