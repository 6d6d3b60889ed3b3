"""Updating the directory and the open jobs when a node links, leaves or loses its key."""

import time
from collections.abc import Iterable
from typing import Protocol

from msgspec.structs import replace

from saltern.link.pacing import clock
from saltern.logs import Log
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.session_log import SessionLog
from saltern.master.fleet.sessions import Session
from saltern.messages.health import FAULTS
from saltern.messages.hierarchy import Member
from saltern.messages.link import SETTINGS, GrainsChanged, Hello, Welcome
from saltern.store.jobs import DIRECT
from saltern.store.master import MasterStore

log = Log(__name__)

_USUAL_RETRY, _LONGEST_RETRY = 10.0, 600.0  # seconds
_HUNG_UP = "The connection closed: the syndic or its site's master stopped, or the network broke."
_KEY = "key"  # the stored fact that tells which key a minion's other facts belong to


class OpenJobs(Protocol):
    """The dispatcher, which is told when a route to a minion comes or goes."""

    def linked(self, via: str, minion: str | None) -> None: ...

    def unlinked(self, via: str, minion: str | None) -> None: ...

    def revoke(self, node_id: str) -> None: ...

    def withhold_jobs_from_before_reboot(self, via: str, minion: str | None) -> None: ...

    def restored(self, only: tuple[str, str | None]) -> None: ...


class Membership:
    def __init__(
        self, store: MasterStore, keyring: KeyRing, directory: Directory, jobs: OpenJobs
    ) -> None:
        self._store, self._keyring, self._directory, self._jobs = store, keyring, directory, jobs
        self._log = SessionLog(store)
        # By name: when a contest is over, unless the other host shows itself again.
        self._contests = {
            member.name: clock() + _contest_lasts(_USUAL_RETRY)
            for member in directory.own_members()
            if member.contested
        }

    def review(self, session: Session, hello: Hello, welcome: Welcome) -> str | None:
        """Compare a new session with the node's earlier ones, and give the address of any rival."""
        found = self._log.opened(session.id, session.address, hello, welcome)
        if found.is_master_behind:
            log.warning("%s has had sessions that the job store lacks: was it restored?", session)
            self._jobs.restored(session.route)
        return found.rival

    def contested(self, session: Session, addresses: list[str], retry_within: float) -> None:
        self._contests[session.name] = clock() + _contest_lasts(retry_within)
        self._update(session.name, contested=addresses)

    def end_contests(self) -> None:
        for name in [name for name, end in self._contests.items() if end < clock()]:
            self._update(name, contested=[])
            del self._contests[name]

    def joined(self, session: Session, hello: Hello) -> None:
        is_syndic = session.role == "syndic"
        member = Member(session.id, is_syndic, True, time.time(), hello.version, None, hello.grains)
        self._catch_up()
        if session.name in self._contests and (before := self._directory.own(session.name)):
            member.contested = before.contested
        if not hello.grains and (known := self._directory.own(session.name)):
            member.grains = known.grains  # it could not collect them
        if hello.starting and not is_syndic:  # it reports those that it still has
            self._store.minions.set_fact(session.id, FAULTS, None)
        if not is_syndic:
            self._store.minions.set_fact(session.id, SETTINGS, hello.settings or None)
        self._directory.update(replace(member, holder=self._store.holder, epoch=hello.epoch))
        if is_syndic:
            self._directory.set_syndic_linked(session.id, True)
            self._directory.touch([session.id])
        if not hello.has_ledger:
            self._jobs.withhold_jobs_from_before_reboot(*session.route)
        self._jobs.linked(*session.route)

    def left(self, session: Session) -> None:
        self._catch_up()
        if session.heard:
            self._log.closed(session.id, session.role, session.epoch, session.heard)
        member = self._directory.own(session.name)
        if member and member.holder != self._store.holder:
            # It has moved to another master, and may have missed what was sent from here.
            self._jobs.linked(*session.route)
            return
        cause = (session.end_cause or _HUNG_UP) if session.role == "syndic" else ""
        self._update(session.name, connected=False, since=time.time(), cause=cause)
        if session.role == "syndic":
            self._directory.set_syndic_linked(session.id, False)
        self._jobs.unlinked(*session.route)

    def syndic_refused(self, syndic: str, cause: str) -> None:
        self._update(Member(syndic, syndic=True).name, cause=cause)

    def grains_changed(self, session: Session, change: GrainsChanged) -> None:
        self._update(session.name, grains=change.grains)

    def record_round_trip(self, session: Session, seconds: float) -> None:
        """Record a minion's once a session, and a syndic's whenever it changes noticeably.

        Each change is written to the store and sent to the masters above, so they are kept few.
        """
        syndic = self._directory.own(f"{session.id}/syndic")
        before = syndic.round_trip if syndic and session.role == "syndic" else None
        has_changed = before is not None and abs(seconds - before) > 0.005 + before / 4
        if has_changed or not session.has_round_trip:
            session.has_round_trip = True
            self._update(session.name, round_trip=seconds)

    def key_changed(self, node_id: str) -> None:
        self.forget_revoked([node_id])
        self._directory.touch([node_id])

    def forget_revoked(self, node_ids: Iterable[str] | None = None) -> None:
        """Drop the data and the waiting jobs of each id whose key was removed or replaced.

        The next host to get that id must inherit neither.
        """
        facts, accepted = self._store.minions, self._keyring.accepted
        if node_ids is None:
            last_keys = facts.facts(_KEY)
            node_ids = last_keys.keys() | accepted.keys()
        else:
            last_keys = {name: key for name in node_ids if (key := facts.fact(name, _KEY))}
        for node_id in node_ids:
            record, last = accepted.get(node_id), last_keys.get(node_id)
            if last != (record and record.key):
                if last:
                    self._jobs.revoke(node_id)  # first, because it commits earlier writes
                    self._directory.forget(node_id)
                facts.set_fact(node_id, _KEY, record.key if record else None)

    def redo_lost_writes(self) -> None:
        """Write again what a failed commit lost: a departure or a revocation comes only once."""
        self.forget_revoked()
        for member in self._directory.rewrite():
            if not member.connected:
                route = (member.id, None) if member.syndic else (DIRECT, member.id)
                self._jobs.unlinked(*route)

    def _update(self, name: str, **changes: object) -> None:
        self._catch_up()
        if member := self._directory.own(name):
            self._directory.update(replace(member, **changes))

    def _catch_up(self) -> None:
        """In a cluster, beginning a transaction applies the other masters' changes."""
        if self._store.shared:
            self._store.shared.begin()


def _contest_lasts(retry_within: float) -> float:
    """Long enough for a refused host to try twice more."""
    return 2 * (retry_within if 0 <= retry_within <= _LONGEST_RETRY else _LONGEST_RETRY) + 5
