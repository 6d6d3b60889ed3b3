"""Keeping a small summary of each minion as its results and events arrive, for `fleet.status`."""

import contextlib
import time
from collections.abc import Iterator
from typing import get_args

import msgspec

from saltern.errors import StoreError
from saltern.master.bus import Listener, sender_of
from saltern.master.fleet.directory import Directory
from saltern.messages import health
from saltern.messages.approval import UNAPPROVED, Unapproved
from saltern.messages.codec import pack, unpack
from saltern.messages.health import DEVICE, HIGHSTATE, Device, Highstate
from saltern.messages.jobs import LEDGER_STATES, Job, Result
from saltern.messages.operator import BusEvent
from saltern.schedule.causes import MAX_CAUSE
from saltern.schedule.convergence import after_highstate, is_real_highstate
from saltern.store.jobs import DIRECT, JobRecord
from saltern.store.minions import MinionStore

_RAN = LEDGER_STATES - {"expired"}


def record_highstate(facts: MinionStore, job: Job, result: Result) -> None:
    if result.state in _RAN and is_real_highstate(job, result.tree):
        stored = facts.fact(result.minion, HIGHSTATE)
        before = unpack(stored, Highstate) if stored else None
        if summary := after_highstate(before, job, result, time.time()):
            facts.set_fact(result.minion, HIGHSTATE, pack(summary))


class HealthRecorder:
    def __init__(self, facts: MinionStore, directory: Directory) -> None:
        self._facts, self._directory = facts, directory

    def listeners(self, has_sites: bool) -> Iterator[tuple[str, Listener]]:
        yield "salt/proxy/*/device", self._record_device
        yield health.FAULTS_TAG.format("*"), self._record_faults
        if has_sites:
            yield "syndic/*/salt/pillar/*/approval", self._record_site_refusal

    def target_changed(self, record: JobRecord, result: Result) -> None:
        record_highstate(self._facts, record.job, result)

    def _record_faults(self, event: BusEvent) -> None:
        if not (minion := sender_of(event, health.FAULTS_TAG)):
            return
        try:
            reported = msgspec.convert(event.data["data"], dict[str, list[str]])
        except msgspec.ValidationError:
            return
        faults = {
            kind: [cause[: health.MAX_FAULT_LENGTH] for cause in causes[: health.MAX_FAULTS]]
            for kind in get_args(health.FaultKind)
            if (causes := reported.get(kind))
        }
        with contextlib.suppress(StoreError):
            self._facts.set_fact(minion, health.FAULTS, pack(faults) if faults else None)

    def _record_site_refusal(self, event: BusEvent) -> None:
        minion, problem = str(event.data.get("id")), str(event.data.get("problem"))[: 2 * MAX_CAUSE]
        routes = self._directory.routes(minion)
        if event.tag.split("/")[1] in routes and DIRECT not in routes and "cmd" not in event.data:
            refusal = pack(Unapproved(problem, time.time())) if problem else None
            with contextlib.suppress(StoreError):
                self._facts.set_fact(minion, UNAPPROVED, refusal)

    def _record_device(self, event: BusEvent) -> None:
        if not (proxy := sender_of(event, "salt/proxy/{}/device")):
            return
        try:
            device = msgspec.convert(event.data["data"], Device)
        except msgspec.ValidationError:
            return
        device.stamp, device.cause = event.data["_stamp"], (device.cause or "")[:MAX_CAUSE]
        with contextlib.suppress(StoreError):
            stored = self._facts.fact(proxy, DEVICE)
            if not stored or unpack(stored, Device).stamp <= device.stamp:
                self._facts.set_fact(proxy, DEVICE, pack(device))
