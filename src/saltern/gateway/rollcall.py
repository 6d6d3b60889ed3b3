"""Learning whose each subscriber is.

A subscriber never says. So each is sent an errand of its own, and the node that returns that errand
under its session key is at the other end. From then on the connection is that node's presence.
"""

import asyncio
import contextlib

from saltern.gateway.channel import Channel, Subscriber, errand
from saltern.link.pacing import RateLimit, clock

FUNCTION = "grains.items"

_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 60.0
_CALLS_REMEMBERED = 8  # for each subscriber; a busy minion may answer an early one


class RollCall:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._called: dict[str, Subscriber] = {}  # by errand
        self._claimed: dict[Subscriber, asyncio.Event] = {}
        self._calls = RateLimit(per_second=200, burst=2000)

    async def call(self, subscriber: Subscriber) -> None:
        """Return once a node has claimed the subscriber."""
        claimed = self._claimed[subscriber] = asyncio.Event()
        pause, jids = _FIRST_PAUSE, []
        try:
            while not claimed.is_set():
                if self._calls.allows(subscriber.peer.address, clock()):
                    jids.append((job := errand(FUNCTION)).jid)
                    self._called[job.jid] = subscriber
                    self._channel.to_whoever(job, subscriber)
                if len(jids) > _CALLS_REMEMBERED:
                    del self._called[jids.pop(0)]
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(claimed.wait(), pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            del self._claimed[subscriber]
            for jid in jids:
                del self._called[jid]

    def claim(self, jid: str) -> Subscriber | None:
        """The subscriber that this errand went to, for the first who returns it."""
        subscriber = self._called.get(jid)
        if not subscriber or self._claimed[subscriber].is_set() or not subscriber.peer.is_open:
            return None
        self._claimed[subscriber].set()
        return subscriber
