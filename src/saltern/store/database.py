"""A versioned SQLite database whose writes are committed in groups."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from saltern.errors import StoreError, describe_os_error
from saltern.logs import Log, Throttled

log = Log(__name__)

MEMORY = ":memory:"
_LOCK_PATIENCE = 10.0

Action = Callable[[], object]


class DamagedError(StoreError):
    """The file is not a sound database."""


class Database:
    """`migrations[n]` takes the schema from version n to n + 1. Released ones never change.

    Writes pile up in one transaction. A daemon sets `defer` to its loop's `call_soon`, so that
    all the writes of one turn share one sync to disk; anyone else calls `commit`.
    """

    def __init__(self, path: str, migrations: Sequence[str]) -> None:
        self.path = path
        self.defer: Callable[[Action], object] | None = None
        self._waiting: list[tuple[Action, Callable[[StoreError], object] | None]] = []
        self._complaints = Throttled(log)
        if path != MEMORY:
            _create_privately(path)
        try:
            self._sql = sqlite3.connect(path, timeout=_LOCK_PATIENCE, isolation_level=None)
            with contextlib.ExitStack() as on_failure:
                on_failure.callback(self._sql.close)
                self._migrate(migrations)
                on_failure.pop_all()
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def _migrate(self, migrations: Sequence[str]) -> None:
        self._sql.execute("PRAGMA synchronous = FULL")
        self._sql.execute("PRAGMA journal_size_limit = 67108864")
        if self._version() < len(migrations):
            self._switch_to_wal()
            self._sql.execute("BEGIN IMMEDIATE")
            for version in range(self._version(), len(migrations)):  # as it is under the lock
                for statement in migrations[version].split(";\n"):
                    self._sql.execute(statement)
                self._sql.execute(f"PRAGMA user_version = {version + 1}")
            self._sql.execute("COMMIT")
        if self._version() > len(migrations):
            raise StoreError(
                f"{self.path} has format {self._version()}, from a newer Saltern; this release "
                f"reads formats up to {len(migrations)}"
            )

    def _switch_to_wal(self) -> None:
        """SQLite does not wait for this one lock, and two commands may start at once."""
        deadline = time.monotonic() + _LOCK_PATIENCE
        while True:
            try:
                self._sql.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _version(self) -> int:
        return int(self._sql.execute("PRAGMA user_version").fetchone()[0])

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._guard():
            return self._sql.execute(query, values).fetchall()

    def row(self, query: str, *values: Any) -> Any:
        found = self.rows(query, *values)
        return found[0] if found else None

    def write(self, statement: str, *values: Any) -> sqlite3.Cursor:
        with self._guard():
            self._begin()
            return self._sql.execute(statement, values)

    def write_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        with self._guard():
            self._begin()
            self._sql.executemany(statement, rows)

    def after_commit(
        self, action: Action, otherwise: Callable[[StoreError], object] | None = None
    ) -> None:
        """Act once everything written so far is on disk, which may be now."""
        if self._sql.in_transaction:
            self._waiting.append((action, otherwise))
        else:
            action()

    async def committed(self) -> None:
        import asyncio

        outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.after_commit(lambda: outcome.set_result(None), outcome.set_exception)
        await asyncio.shield(outcome)

    def commit(self) -> None:
        if self._sql.in_transaction:
            with self._guard():
                self._sql.execute("COMMIT")
            waiting, self._waiting = self._waiting, []
            for action, _ in waiting:
                try:
                    action()
                except StoreError:
                    pass  # logged where it was raised; the others still stand
                except Exception:
                    log.exception("An action after a commit failed")

    def abandon(self, error: StoreError) -> None:
        """Undo the whole group, and tell those who waited for it."""
        with contextlib.suppress(sqlite3.Error):
            self._sql.execute("ROLLBACK")
        waiting, self._waiting = self._waiting, []
        for _, otherwise in waiting:
            if otherwise:
                otherwise(error)

    def close(self) -> None:
        self._commit_quietly()
        self._sql.close()

    def _begin(self) -> None:
        if not self._sql.in_transaction:
            self._sql.execute("BEGIN IMMEDIATE")
            if self.defer:
                self.defer(self._commit_quietly)

    def _commit_quietly(self) -> None:
        with contextlib.suppress(StoreError):  # logged, and passed to those who waited
            self.commit()

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as cause:
            error = self._explain(cause)
            if self.defer:
                self._complaints.warning(str(error), "%s", error)
            self.abandon(error)
            raise error from None

    def _explain(self, error: sqlite3.Error) -> StoreError:
        damaged = getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB")
        return (DamagedError if damaged else StoreError)(f"Cannot use {self.path}: {error}")


def _create_privately(path: str) -> None:
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        # Not opened if it exists: closing it would drop this process's SQLite locks.
        with contextlib.suppress(FileExistsError):
            file = os.open(path, os.O_CREAT | os.O_EXCL | os.O_RDWR, 0o600)
            if os.geteuid() == 0:  # root's `salt-run` may come before a master with `user`
                os.fchown(file, os.stat(os.path.dirname(path)).st_uid, -1)
            os.close(file)
    except OSError as error:
        raise StoreError(f"Cannot open {describe_os_error(error)}") from None
    if not os.access(path, os.R_OK | os.W_OK):
        raise StoreError(f"Cannot open {path}: Permission denied")
