"""Keeping a small summary of each minion as its results and events arrive, for `fleet.status`."""

import contextlib
import time
from datetime import datetime
from functools import partial
from typing import Any

import msgspec

from saltern.errors import StoreError
from saltern.master.core import Core
from saltern.master.parts import Parts
from saltern.messages.codec import pack, unpack
from saltern.messages.health import DEVICE, HIGHSTATE, Device, Highstate
from saltern.messages.jobs import LEDGER_STATES, Job, Result, State
from saltern.messages.operator import BusEvent
from saltern.schedule.causes import MAX_CAUSE
from saltern.schedule.convergence import after_highstate, is_real_highstate

_RAN = LEDGER_STATES - {"expired"}


def install(parts: Parts) -> None:
    core = parts.core
    core.dispatcher.observers.append(lambda record, result: _take(core, record.job, result))
    listeners = {"salt/proxy/*/device": _take_device}
    if core.config.order_masters:
        listeners["syndic/*/salt/job/*/ret/*"] = _take_from_site
    for pattern, listener in listeners.items():
        parts.cleanup.enter_context(core.bus.listening(pattern, partial(listener, core)))


def sender_of(event: BusEvent, tag: str) -> str | None:
    """The minion that sent an event, if the tag is `tag` with that minion's own id for `{}`."""
    minion = event.data.get("id")
    is_its_own = event.data.get("cmd") == "_minion_event" and event.tag == tag.format(minion)
    return minion if is_its_own and isinstance(minion, str) else None


def _take(core: Core, job: Job, result: Result) -> None:
    if result.state in _RAN and is_real_highstate(job):
        stored = core.store.minions.fact(result.minion, HIGHSTATE)
        before = unpack(stored, Highstate) if stored else None
        if summary := after_highstate(before, result, time.time()):
            core.store.minions.set_fact(result.minion, HIGHSTATE, pack(summary))


def _take_from_site(core: Core, event: BusEvent) -> None:
    """A job that was published at a site comes up only as the site's return event."""
    data, syndic = event.data, event.tag.split("/")[1]
    if data.get("cmd") != "_return" or data.get("fun") not in ("state.apply", "state.highstate"):
        return
    try:
        told = msgspec.convert(data, _Return)
    except msgspec.ValidationError:
        return
    if syndic not in core.directory.routes(told.id) or told.state not in _RAN:
        return
    keywords = [each for each in told.fun_args if isinstance(each, dict) and "__kwarg__" in each]
    args = [each for each in told.fun_args if each not in keywords]
    state: State = "succeeded" if told.state == "succeeded" else "failed"
    result = Result(told.jid, state, told.id, pack(told.value), told.retcode, "highstate")
    result.finished = told.stamp.timestamp()
    with contextlib.suppress(StoreError):  # logged by the store
        _take(core, Job(data["fun"], args, keywords[0] if keywords else {}), result)


class _Return(msgspec.Struct, rename={"value": "return", "stamp": "_stamp"}):
    id: str
    jid: str
    state: str
    retcode: int
    fun_args: list[Any]
    value: Any
    stamp: datetime


def _take_device(core: Core, event: BusEvent) -> None:
    if not (proxy := sender_of(event, "salt/proxy/{}/device")):
        return
    try:
        device = msgspec.convert(event.data["data"], Device)
    except msgspec.ValidationError:
        return
    device.stamp, device.cause = event.data["_stamp"], (device.cause or "")[:MAX_CAUSE]
    with contextlib.suppress(StoreError):
        stored = core.store.minions.fact(proxy, DEVICE)
        if not stored or unpack(stored, Device).stamp <= device.stamp:
            core.store.minions.set_fact(proxy, DEVICE, pack(device))
