"""Events, and the tags that a minion may use."""

from typing import Annotated

from msgspec import Meta

from saltern.messages.base import Message

MAX_EVENT_BYTES = 2**20
MAX_TAG_LENGTH = 1024

_MASTER_ONLY = (
    "salt/auth",
    "salt/beacon/",
    "salt/cloud/",
    "salt/engines/error",
    "salt/fileserver/",
    "salt/job/",
    "salt/key",
    "salt/minion/",
    "salt/netapi/",
    "salt/pillar/",
    "salt/presence/",
    "salt/proxy/",
    "salt/queue/",
    "salt/reactors/",
    "salt/rollout/",
    "salt/run/",
    "salt/schedule/",
    "salt/state_result/",
    "salt/syndic/",
    "salt/wheel/",
    "syndic/",
)
_BY_MINION = ("beacon", "minion", "proxy", "schedule", "state_result")


class Event(Message):
    """An event on its way up. `origin`, `epoch` and `number` name it on every path.

    `epoch` is the name of the stream that counted it (`store.event_stream`).
    """

    tag: Annotated[str, Meta(max_length=MAX_TAG_LENGTH)]
    data: Annotated[bytes, Meta(max_length=MAX_EVENT_BYTES)]
    epoch: Annotated[str, Meta(max_length=64)]
    number: Annotated[int, Meta(ge=0, le=2**63 - 1)]
    time: float
    origin: str = ""  # a minion's id; "" for a master's own events
    path: list[str] = []  # the syndics that it came through, the lowest first


def why_tag_is_refused(tag: str, minion: str) -> str | None:
    """A minion may not speak as the master or as another minion."""
    if not tag or len(tag) > MAX_TAG_LENGTH or not tag.isprintable():
        return f"an event tag must be 1 to {MAX_TAG_LENGTH} printable characters"
    match tag.split("/"):
        case ["salt", "minion", _, "start"]:
            pass
        case ["salt", kind, sender, *_] if kind in _BY_MINION and sender == minion:
            return None
        case ["salt", "job", _, "prog", sender, _] if sender == minion:
            return None
    if tag.startswith(_MASTER_ONLY):
        return f"the event tag '{tag}' is reserved for the master or for another minion"
    return None
