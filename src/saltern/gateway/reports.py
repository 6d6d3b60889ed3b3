"""A stock node's returns and events, as Saltern's messages."""

import hashlib
import re
import time
from typing import Any

from msgspec import Struct, field

from saltern.gateway.signin import Node
from saltern.messages.base import MAX_MESSAGE_BYTES
from saltern.messages.codec import pack
from saltern.messages.events import MAX_EVENT_BYTES, MAX_TAG_LENGTH, Event
from saltern.messages.jobs import Job, Result, State, new_jid

_JID = re.compile(r"[0-9]{20}(_[0-9]{1,20})?")


class Return(Struct):
    jid: str = ""
    value: Any = field(default=None, name="return")
    retcode: Any = 0
    success: Any = True
    out: Any = None
    fun: Any = ""
    fun_args: Any = None
    schedule: Any = ""
    metadata: Any = None
    stamp: Any = field(default="", name="_stamp")

    def result(self, jid: str, minion: str) -> Result:
        is_code = isinstance(self.retcode, int) and abs(self.retcode) < 2**31
        retcode = (int(self.retcode) if is_code else 1) or int(self.success is False)
        if len(value := pack(self.value)) > MAX_MESSAGE_BYTES // 2:
            value, retcode = pack(f"ERROR: The return of {len(value)} bytes is too large"), 1
        outputter = self.out[:64] if isinstance(self.out, str) else None
        state: State = "failed" if retcode else "succeeded"
        return Result(jid, state, minion, value, retcode, outputter, finished=time.time())

    def own_result(self, minion: str) -> Result:
        """The result of a schedule or of `salt-call`, which expect the master to choose the id."""
        result = self.result(self._own_jid(minion), minion)
        args, kwargs = split_arguments(self.fun_args if isinstance(self.fun_args, list) else [])
        result.job = Job(str(self.fun), args, kwargs, schedule=str(self.schedule or ""))
        if isinstance(self.metadata, dict):
            result.job.metadata = {str(key): value for key, value in self.metadata.items()}
        return result

    @property
    def running_jid(self) -> str | None:
        """The job that an answer to `saltutil.find_job` has found."""
        found = self.value.get("jid") if isinstance(self.value, dict) else None
        return found if isinstance(found, str) else None

    @property
    def grains(self) -> dict[str, Any]:
        """The grains in the return of a discovery job."""
        return self.value if isinstance(self.value, dict) else {}

    @property
    def version(self) -> str:
        return f"Salt {self.grains.get('saltversion', '')}"[:64].strip()

    def _own_jid(self, minion: str) -> str:
        """Derive the id from the timestamp, so that a return that is sent again gets the same."""
        if len(digits := re.sub(r"[^0-9]", "", str(self.stamp))[:20]) < 20:
            return new_jid()
        digest = hashlib.sha256(pack([minion, self.schedule])).digest()
        return f"{digits}_{int.from_bytes(digest[:8]) % 10**9:09}"


class StockEvent(Struct):
    tag: str = ""
    data: Any = None


class EventLoad(StockEvent):
    """One event, or a batch: from beacons, or with `pretag` from a syndic."""

    events: list[StockEvent] | None = None
    pretag: str | None = None


def is_jid(text: str) -> bool:
    return _JID.fullmatch(text) is not None


def event_from(node: Node, tag: str, data: Any, origin: str = "") -> Event:
    """An event that is too large is trimmed, as refusing it would lose the rest of its batch."""
    if len(packed := pack(data)) > MAX_EVENT_BYTES:
        packed = pack("TRIMMED")
    number = next(node.event_numbers)
    return Event(tag[:MAX_TAG_LENGTH], packed, node.event_epoch, number, time.time(), origin)


def split_arguments(words: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    args: list[Any] = []
    kwargs: dict[str, Any] = {}
    for word in words:
        if isinstance(word, dict) and word.get("__kwarg__"):
            kwargs |= {str(key): value for key, value in word.items() if key != "__kwarg__"}
        else:
            args.append(word)
    return args, kwargs
