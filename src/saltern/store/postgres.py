"""A PostgreSQL database that several masters share.

One advisory lock makes their transactions take turns, as SQLite's writers do. So the code above
needs no row locks, cannot deadlock, and sees commits in one order.
"""

import contextlib
import itertools
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from saltern.errors import ConfigError, DiskFullError, StoreError
from saltern.store.database import SCAN_BATCH, Database

CHANNEL = "saltern"
# The first halves of advisory locks' keys.
WRITING, LEADING, ALIVE = 0x5A17_0001, 0x5A17_0002, 0x5A17_0003

STATEMENT_SECONDS = 25  # above lock_timeout, whose error says more

_DEFAULTS = {"connect_timeout": 5, "keepalives_idle": 5, "tcp_user_timeout": 15_000}
# A master that is frozen or cut off in mid-transaction must not stall the rest.
_SESSION = "SET idle_in_transaction_session_timeout = '10s'; SET lock_timeout = '20s'"
_DIALECT = {
    "INTEGER PRIMARY KEY AUTOINCREMENT": "BIGSERIAL PRIMARY KEY",
    "INTEGER": "BIGINT",
    "REAL": "DOUBLE PRECISION",
    "BLOB": "BYTEA",
    "TEXT": 'TEXT COLLATE "C"',
    " WITHOUT ROWID": "",
    "lower(hex(randomblob(16)))": "md5(gen_random_uuid()::text)",
}


class Connection(psycopg.Connection[Any]):
    """A frozen server keeps its TCP connection alive and ignores `statement_timeout`."""

    time_limit = float("inf")  # for one exchange

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._limited(gen), *args, **kwargs)

    def _limited(self, exchange: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes an exchange several times a second, even if the server is silent."""
        deadline, ready = time.monotonic() + self.time_limit, None
        try:
            while ready or time.monotonic() < deadline:
                ready = yield exchange.send(ready)
        except StopIteration as finished:
            return finished.value
        self.close()
        raise psycopg.OperationalError(f"no answer in {self.time_limit:g} s")


class PostgresDatabase(Database):
    """Any fault ends the connection. A daemon then fails at once until it `resume`s a new one."""

    _faults = psycopg.Error

    def __init__(self, url: str) -> None:
        self.settings: dict[str, Any] = _DEFAULTS | _parse_url(url) | {"client_encoding": "UTF8"}
        where = self.settings.get("host", "the local socket")
        super().__init__(f"the database {self.settings.get('dbname', '')} at {where}")
        self.on_begin: Callable[[], object] = lambda: None
        self.before_commit: Callable[[], object] = lambda: None
        self.on_loss: Callable[[], object] = lambda: None
        self._is_open = self._has_written = False
        self._loss = StoreError()
        self._connection: Connection | None = self.connect()

    @property
    def in_transaction(self) -> bool:
        return self._is_open

    @property
    def is_connected(self) -> bool:
        return self._connection is not None

    def connect(self) -> Connection:
        """It can take seconds, so a daemon calls it in a thread."""
        try:
            connection = self._open()
            if self._shares_sessions(connection):
                connection.close()
                raise StoreError(
                    f"Cannot use {self.name}: a pooler shares its sessions between clients, so two "
                    "masters could both lead. Connect directly, or set pool_mode = session"
                )
            connection.execute(_SESSION)
        except (psycopg.Error, UnicodeError) as error:  # the second, for an impossible host name
            raise self._explain(error) from None
        # In any other, one minion's odd text would end the connection each time it was sent.
        if connection.info.parameter_status("server_encoding") not in ("UTF8", "SQL_ASCII"):
            connection.close()
            raise StoreError(f"Cannot use {self.name}: create it with ENCODING 'UTF8'")
        return connection

    def _open(self) -> Connection:
        connection = Connection.connect(
            **self.settings, autocommit=True, cursor_factory=psycopg.RawCursor
        )
        connection.time_limit = STATEMENT_SECONDS
        return connection

    def _shares_sessions(self, connection: Connection) -> bool:
        """Advisory locks and LISTEN belong to a session, which must be this connection's alone.

        A pooler announces a process id of its own. In transaction mode it then either moves a
        client between server processes, or gives an idle client's process to the next one.
        """
        own = {_server_process(connection)}
        if own == {connection.info.backend_pid}:
            return False
        with self._open() as other:
            others = set()
            for _ in range(3):
                others.add(_server_process(other))
                own |= {_server_process(connection), _server_process(connection)}
        return len(own) > 1 or bool(own & others)

    def resume(self, connection: Connection) -> None:
        self._connection = connection

    def migrate(self, part: str, migrations: Sequence[str]) -> None:
        if self._version(part) < len(migrations):
            self.begin()
            with self._guard(), self._without_time_limit():
                self._sql.execute(
                    "CREATE TABLE IF NOT EXISTS formats (part TEXT PRIMARY KEY, version INTEGER)"
                )
                for migration in migrations[self._version(part) :]:  # as it is under the lock
                    self._sql.execute(_in_dialect(migration))
            self.write(
                "INSERT INTO formats VALUES (?1, ?2) ON CONFLICT (part) "
                "DO UPDATE SET version = greatest(formats.version, ?2)",
                part,
                len(migrations),
            )
            self.commit()
        self._refuse_newer(self._version(part), migrations)

    def scan(self, tables: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        with self._guard(), self._sql.transaction():
            self._sql.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            self._sql.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
            for table in tables:
                with self._sql.cursor("scan") as cursor:
                    cursor.execute(f"SELECT * FROM {table}")
                    while rows := cursor.fetchmany(SCAN_BATCH):
                        yield table, rows

    @property
    def _sql(self) -> Connection:
        if self._connection is None:
            raise self._loss.with_traceback(None)
        return self._connection

    @contextlib.contextmanager
    def _without_time_limit(self) -> Iterator[None]:
        connection = self._sql
        connection.time_limit = float("inf")
        try:
            yield
        finally:
            connection.time_limit = STATEMENT_SECONDS

    def _version(self, part: str) -> int:
        query = (
            "SELECT 1 FROM pg_tables WHERE tablename = 'formats' AND schemaname = current_schema"
        )
        row = self.row(query) and self.row("SELECT version FROM formats WHERE part = ?", part)
        return int(row[0]) if row else 0

    def _read(self, query: str, values: Sequence[Any]) -> list[Any]:
        if self.defer:  # what a daemon reads, it may go on to change
            self.begin()
        return self._sql.execute(_numbered(query), _storable(values)).fetchall()

    def _write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._has_written = True
        listed = [_storable(row) for row in rows]
        if len(listed) == 1:
            self._sql.execute(_numbered(statement), listed[0])
        elif listed:
            self._sql.cursor().executemany(_numbered(statement), listed)

    def _begin(self) -> None:
        self._sql.execute(f"BEGIN; SELECT pg_advisory_xact_lock({WRITING}, 0)")
        self._is_open, self._has_written = True, False
        self.on_begin()

    def _commit(self) -> None:
        self.before_commit()
        self._is_open = False
        try:
            self._sql.execute(f"NOTIFY {CHANNEL}; COMMIT" if self._has_written else "COMMIT")
        except psycopg.OperationalError as error:
            raise psycopg.OperationalError(
                f"the commit was not confirmed, and may or may not stand: {error}"
            ) from None

    def _undo(self, error: StoreError) -> None:
        self._is_open, self._loss = False, error
        if self._connection:
            self._close()
            self.on_loss()

    def _close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def _explain(self, cause: Exception) -> StoreError:
        first_line = str(cause).strip().partition("\n")[0]
        kind = DiskFullError if isinstance(cause, psycopg.errors.DiskFull) else StoreError
        return kind(f"Cannot use {self.name}: {first_line}")


def _server_process(connection: Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()", prepare=False).fetchall()[0][0])


def _parse_url(url: str) -> dict[str, Any]:
    """No error quotes the URL. A bare `@` or `/` would put half a password in the host or port."""
    with contextlib.suppress(psycopg.Error, UnicodeError):
        settings = conninfo_to_dict(url)
        host, port, name = (str(settings.get(key, "")) for key in ("host", "port", "dbname"))
        if "@" not in host + name and re.fullmatch(r"[\d,]*", port):
            return settings
    raise ConfigError(
        "store: that is not a valid PostgreSQL URL. In a password, write @ as %40, / as %2F "
        "and % as %25"
    )


@cache
def _numbered(query: str) -> str:
    """From `?` and `?1` to `$1`, and without SQLite's hints."""
    places = itertools.count(1)
    query = re.sub(r" INDEXED BY \w+", "", query)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(places)}", query)


def _in_dialect(migration: str) -> str:
    return re.sub("|".join(map(re.escape, _DIALECT)), lambda word: _DIALECT[word[0]], migration)


def _storable(values: Sequence[Any]) -> list[Any]:
    """PostgreSQL's text cannot hold a NUL, and a minion's may."""
    return [value.replace("\0", "\\0") if isinstance(value, str) else value for value in values]
