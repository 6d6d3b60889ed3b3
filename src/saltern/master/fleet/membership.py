"""Updating the directory and the open jobs when a node links, leaves or loses its key."""

import time
from collections.abc import Iterable
from typing import Protocol

from msgspec.structs import replace

from saltern.master.fleet.directory import Directory
from saltern.master.fleet.keyring import KeyRing
from saltern.master.fleet.sessions import Session
from saltern.messages.hierarchy import Member
from saltern.messages.link import GrainsChanged, Hello
from saltern.store.jobs import DIRECT
from saltern.store.master import MasterStore

_KEY = "key"  # the stored fact that tells which key a minion's other facts belong to


class OpenJobs(Protocol):
    """The dispatcher, which is told when a route to a minion comes or goes."""

    def linked(self, via: str, minion: str | None) -> None: ...

    def unlinked(self, via: str, minion: str | None) -> None: ...

    def revoke(self, node_id: str) -> None: ...


class Membership:
    def __init__(
        self, store: MasterStore, keyring: KeyRing, directory: Directory, jobs: OpenJobs
    ) -> None:
        self._store, self._keyring, self._directory, self._jobs = store, keyring, directory, jobs

    def joined(self, session: Session, hello: Hello) -> None:
        is_syndic = session.role == "syndic"
        member = Member(session.id, is_syndic, True, time.time(), hello.version, None, hello.grains)
        self._catch_up()
        self._directory.update(replace(member, holder=self._store.holder, epoch=hello.epoch))
        if is_syndic:
            self._directory.set_syndic_linked(session.id, True)
            self._directory.touch([session.id])
        self._jobs.linked(*session.route)

    def left(self, session: Session) -> None:
        self._catch_up()
        member = self._directory.own(session.name)
        if member and member.holder != self._store.holder:
            # It has moved to another master, and may have missed what was sent from here.
            self._jobs.linked(*session.route)
            return
        self._update(session, connected=False, since=time.time())
        if session.role == "syndic":
            self._directory.set_syndic_linked(session.id, False)
        self._jobs.unlinked(*session.route)

    def grains_changed(self, session: Session, change: GrainsChanged) -> None:
        self._update(session, grains=change.grains)

    def record_round_trip(self, session: Session, seconds: float) -> None:
        """Record a minion's once a session, and a syndic's whenever it changes noticeably.

        Each change is written to the store and sent to the masters above, so they are kept few.
        """
        syndic = self._directory.own(f"{session.id}/syndic")
        before = syndic.round_trip if syndic and session.role == "syndic" else None
        has_changed = before is not None and abs(seconds - before) > 0.005 + before / 4
        if has_changed or not session.has_round_trip:
            session.has_round_trip = True
            self._update(session, round_trip=seconds)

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

    def _update(self, session: Session, **changes: object) -> None:
        self._catch_up()
        if member := self._directory.own(session.name):
            self._directory.update(replace(member, **changes))

    def _catch_up(self) -> None:
        """In a cluster, beginning a transaction applies the other masters' changes."""
        if self._store.shared:
            self._store.shared.begin()
