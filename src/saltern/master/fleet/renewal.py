"""Moving a minion's session to a new connection. `link.line` has the steps, and the reason."""

from collections.abc import Callable

from saltern.link.hub import Connection
from saltern.master.fleet.sessions import Session, Sessions
from saltern.messages.link import Standby, StandingBy, Switch, Switched


class Renewals:
    """A session has one spare at most: its next connection, or its last until that closes."""

    def __init__(self, sessions: Sessions, disconnect: Callable[[Connection], None]) -> None:
        self._sessions, self._disconnect = sessions, disconnect
        self._spares: dict[Session, Connection] = {}
        self._owners: dict[Connection, Session] = {}
        self._unused: set[Connection] = set()  # the spares that a session may move to

    def is_spare(self, connection: Connection) -> bool:
        return connection in self._owners

    def stand_by(self, connection: Connection, minion: str, standby: Standby) -> None:
        session = self._sessions.find(minion, "minion")
        # Behind a load balancer, the session may be with another master.
        if not session or session.epoch != standby.epoch:
            self._disconnect(connection)
            return
        self.drop_spare(session)
        self._keep(session, connection)
        self._unused.add(connection)
        session.send(StandingBy())

    def switch(self, session: Session, _: Switch) -> None:
        new = self._spares.get(session)
        session.send(Switched(new in self._unused))
        if new and new in self._unused:
            self.departed(new)
            self._keep(session, session.connection)
            self._sessions.move(session, new)

    def departed(self, connection: Connection) -> None:
        if session := self._owners.pop(connection, None):
            del self._spares[session]
            self._unused.discard(connection)

    def drop_spare(self, session: Session) -> None:
        if spare := self._spares.get(session):
            self.departed(spare)
            self._disconnect(spare)

    def _keep(self, session: Session, spare: Connection) -> None:
        self._spares[session], self._owners[spare] = spare, session
