"""Answering heartbeats, and disconnecting the sessions that stop sending them."""

import asyncio
import contextlib
from collections.abc import Callable

from saltern.errors import StoreError
from saltern.logs import Log
from saltern.master.fleet.membership import Membership
from saltern.master.fleet.sessions import Session, Sessions
from saltern.messages.link import Heartbeat, HeartbeatEcho, Probe

log = Log(__name__)

_HEARTBEATS_PER_SECOND = 100  # from the whole fleet; a large fleet gets a longer interval
_MISSED_HEARTBEATS = 2  # after these a session gets one probe, and is then disconnected


class Heartbeats:
    def __init__(self, sessions: Sessions, membership: Membership, min_interval: float) -> None:
        self._sessions, self._membership, self._min_interval = sessions, membership, min_interval

    @property
    def interval(self) -> float:
        return max(self._min_interval, len(self._sessions) / _HEARTBEATS_PER_SECOND)

    def receive(self, session: Session, beat: Heartbeat) -> None:
        session.read_clock(beat.clock)
        session.send(HeartbeatEcho(beat.clock, self.interval))
        session.beats += 1
        if session.role == "call":
            return
        if beat.round_trip is None and session.beats == 1:
            session.send(Probe())  # its next heartbeat reports the round trip of this one
        elif beat.round_trip is not None and 0 <= beat.round_trip < 3600:
            self._membership.record_round_trip(session, beat.round_trip)

    async def drop_silent_sessions(self, awaited_minions: Callable[[], set[str]]) -> None:
        """Silence is counted in checks, not seconds, so a pause of this master drops nobody."""
        awaited = set[str]()
        while True:
            await asyncio.sleep(self._min_interval)
            with contextlib.suppress(StoreError):
                awaited = awaited_minions()
            # A large fleet has a long interval, but a job must not wait that long on a dead link.
            slowdown = self.interval / self._min_interval
            for session in self._sessions:
                session.silent_checks += 1
                is_urgent = session.role != "minion" or session.id in awaited
                if session.silent_checks <= _MISSED_HEARTBEATS * (1 if is_urgent else slowdown):
                    session.is_probed = False
                elif session.is_probed:
                    log.warning("The %s %s has stopped answering", session.role, session.id)
                    session.end_cause = "It stopped answering: it hangs, or the network is cut."
                    session.disconnect()
                else:
                    session.is_probed = session.send(Probe())
