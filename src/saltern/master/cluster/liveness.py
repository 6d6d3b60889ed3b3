"""Which masters of a cluster are alive, and so which nodes still have a link."""

import time

from msgspec.structs import replace

from saltern.master.fleet.directory import MASTER_STOPPED, Directory
from saltern.master.fleet.sessions import Sessions
from saltern.master.jobs import runner_jobs
from saltern.master.jobs.dispatch import Dispatcher
from saltern.store.feed import Feed
from saltern.store.jobs import Route
from saltern.store.master import MasterStore
from saltern.store.postgres import ALIVE

_WHO_IS_ALIVE = (
    f"SELECT objid::text FROM pg_locks WHERE locktype = 'advisory' AND classid = {ALIVE} "
    "AND database = (SELECT oid FROM pg_database WHERE datname = current_database())"
)
# Frees the locks of a frozen master. PostgreSQL has had the setting since release 14.
_END_IDLE_SESSION = (
    "SELECT set_config(name, '30s', false) FROM pg_settings WHERE name = 'idle_session_timeout'"
)


class Liveness:
    def __init__(
        self,
        store: MasterStore,
        feed: Feed,
        sessions: Sessions,
        directory: Directory,
        dispatcher: Dispatcher,
    ) -> None:
        self._store, self._feed = store, feed
        self._db, self._this_master = store.db, store.holder
        self._sessions, self._directory, self._dispatcher = sessions, directory, dispatcher
        self._alive: set[str] = set()

    def store_went_back(self) -> bool:
        """Whether the store was restored while it was out of reach. If so, it is marked."""
        if not self._store.epochs.is_at(self._store.place):
            return True
        if self._feed.is_rewound():
            self._store.mark_as_copy()
            return True
        return False

    def join(self) -> None:
        """Show this master as alive, and reload what it has cached from the store."""
        self._take_lock()
        self._db.rows(_END_IDLE_SESSION)
        self._dispatcher.record.cache_clear()
        self._directory.reload()
        self._alive = set()
        if not self._store.epochs.is_at(self._store.place):
            self._feed.skip_for_leader()  # a leader may have acted on them since the backup
        self._dispatcher.resume()

    def check(self) -> None:
        """If a master has come or gone, correct the members and the open jobs."""
        alive = {master for (master,) in self._db.rows(_WHO_IS_ALIVE)}
        if self._this_master not in alive:  # its lost connection held the lock when it rejoined
            self._take_lock()
            alive.add(self._this_master)
        if alive != self._alive:
            self._alive = alive
            for member in self._directory.own_members():
                self._reconcile(member.name)
            self._dispatcher.recover(self._is_linked)

    def member_changed(self, name: str) -> None:
        """Another master has written a member's entry, which may be wrong about a link here."""
        if self._sessions.of(name.partition("/")[0]):
            self._reconcile(name)

    def resume_sessions(self) -> None:
        """Ask every linked node about its open jobs, after the store was out of reach."""
        for session in self._sessions:
            if session.role != "call":
                self._dispatcher.linked(*session.route)

    def _take_lock(self) -> None:
        self._db.row(f"SELECT pg_try_advisory_lock({ALIVE}, {self._this_master})")

    def _reconcile(self, name: str) -> None:
        """Make a member's entry agree with this master's sessions, and with who is alive."""
        if not (member := self._directory.own(name)):
            return
        if member.connected and member.holder in self._alive - {self._this_master}:
            return
        session = self._sessions.find(member.id, "syndic" if member.syndic else "minion")
        if session and not (member.connected and member.holder == self._this_master):
            linked = replace(member, connected=True, holder=self._this_master, epoch=session.epoch)
            self._directory.update(linked)
            self._dispatcher.linked(*session.route)
        elif member.connected and not session:
            cause = MASTER_STOPPED if member.syndic else ""
            self._directory.update(replace(member, connected=False, since=time.time(), cause=cause))

    def _is_linked(self, via: str, minion: str, route: Route) -> bool:
        if via == runner_jobs.ROUTE:  # its epoch names the master that runs it
            return route.epoch in self._alive
        return bool(self._dispatcher.find_hop(via, minion))
