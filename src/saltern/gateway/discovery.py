"""Finding out which node each subscriber belongs to.

A subscriber never says. So each is sent an internal job of its own, and the node that returns that
job under its session key is at the other end. The node counts as connected while that connection
lasts.
"""

import asyncio

from saltern.gateway.channel import Channel, Subscriber, internal_job
from saltern.link.pacing import RateLimit, clock
from saltern.link.waiting import wait_until_set

DISCOVERY_FUNCTION = "grains.items"

_FIRST_PAUSE, _LONGEST_PAUSE = 10.0, 60.0
_JOBS_REMEMBERED = 8  # for each subscriber; a busy minion may answer an early one


class Discovery:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._sent_to: dict[str, Subscriber] = {}  # by job id
        self._claimed: dict[Subscriber, asyncio.Event] = {}
        self._rate = RateLimit(per_second=200, burst=2000)

    async def identify(self, subscriber: Subscriber) -> None:
        """Return once a node has claimed the subscriber."""
        claimed = self._claimed[subscriber] = asyncio.Event()
        pause, jids = _FIRST_PAUSE, []
        try:
            while not claimed.is_set():
                if self._rate.allows(subscriber.peer.address, clock()):
                    jids.append((job := internal_job(DISCOVERY_FUNCTION)).jid)
                    self._sent_to[job.jid] = subscriber
                    self._channel.to_all(job, subscriber)
                if len(jids) > _JOBS_REMEMBERED:
                    del self._sent_to[jids.pop(0)]
                await wait_until_set(claimed, pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
        finally:
            del self._claimed[subscriber]
            for jid in jids:
                del self._sent_to[jid]

    def claim(self, jid: str) -> Subscriber | None:
        """The subscriber that this job was sent to. Only the first caller gets it."""
        subscriber = self._sent_to.get(jid)
        if not subscriber or self._claimed[subscriber].is_set() or not subscriber.peer.is_open:
            return None
        self._claimed[subscriber].set()
        return subscriber
