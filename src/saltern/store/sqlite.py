"""A database in one file, in WAL mode with full syncs."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from saltern.errors import DiskFullError, StoreError, describe_os_error
from saltern.store.database import SCAN_BATCH, Database

MEMORY = ":memory:"
OLDEST_SQLITE = (3, 24)  # the first with INSERT ... ON CONFLICT
_LOCK_PATIENCE = 10.0
_KEPT_FREE = 2 * 2**20  # for the small writes that record verdicts


class DamagedError(StoreError):
    """The file is not a sound database."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(f"Cannot use {path}: {problem}")
        self.path = path


class SqliteDatabase(Database):
    _faults = sqlite3.Error

    def __init__(self, path: str, migrations: Sequence[str]) -> None:
        super().__init__(path)
        if sqlite3.sqlite_version_info < OLDEST_SQLITE:
            raise StoreError(
                f"Saltern needs SQLite {'.'.join(map(str, OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a Python with a newer one"
            )
        self.on_damage: Callable[[DamagedError], object] = lambda _: None
        # Set by `recovery.detect_lost_commits`.
        self.on_commit_count: Callable[[int], object] | None = None
        self.make_room: Callable[[], bool] = lambda: False  # frees some disk, if it can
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

    @property
    def in_transaction(self) -> bool:
        return self._sql.in_transaction

    def scan(self, tables: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        self._sql.execute("BEGIN")
        with self._guard():
            for table in tables:
                kinds = [column[2] for column in self._read(f"PRAGMA table_info({table})", ())]
                cursor = self._sql.execute(f"SELECT * FROM {table}")
                while rows := cursor.fetchmany(SCAN_BATCH):
                    yield table, [list(map(_typed, row, kinds)) for row in rows]
            self._sql.execute("ROLLBACK")

    def has_room_for(self, size: int) -> bool:
        """Data is on the disk twice for a while: in the journal, and in the file. It may commit."""
        with contextlib.suppress(OSError):
            journal = os.path.getsize(f"{self.name}-wal")
            if self._free_bytes() < 2 * size + journal:
                self.commit()
                self.shrink_journal()
                query = "SELECT freelist_count * page_size FROM pragma_freelist_count, "
                unused: int = self.row(f"{query} pragma_page_size")[0]
                return self._free_bytes() + min(unused, size) >= 2 * size
        return True

    def shrink_journal(self) -> None:
        """Give the journal's space back to the disk, unless that means waiting for a reader."""
        with contextlib.suppress(sqlite3.Error):
            self._sql.execute("PRAGMA busy_timeout = 0")
            try:
                self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            except sqlite3.OperationalError:
                # What it holds must first move into the file, and that takes space too.
                if self.make_room():
                    self._sql.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            finally:
                self._sql.execute(f"PRAGMA busy_timeout = {_LOCK_PATIENCE * 1000:.0f}")

    def _free_bytes(self) -> int:
        disk = os.statvfs(self.name)
        return disk.f_bavail * disk.f_frsize - _KEPT_FREE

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
        self._refuse_newer(self._version(), migrations)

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

    def _read(self, query: str, values: Sequence[Any]) -> list[Any]:
        return self._sql.execute(query, values).fetchall()

    def _write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self._sql.executemany(statement, rows)

    def _begin(self) -> None:
        self._sql.execute("BEGIN IMMEDIATE")

    def _commit(self) -> None:
        if not self.on_commit_count:
            self._sql.execute("COMMIT")
            return
        self._sql.execute("UPDATE identity SET commits = commits + 1")
        count = self._read("SELECT commits FROM identity", ())[0][0]
        self._sql.execute("COMMIT")
        self.on_commit_count(count)

    def _undo(self, error: StoreError) -> None:
        if self._sql.in_transaction:  # after some errors SQLite has rolled back by itself
            self._sql.execute("ROLLBACK")
        if isinstance(error, DiskFullError):
            self.shrink_journal()

    def _close(self) -> None:
        self._sql.close()

    def _explain(self, cause: Exception) -> StoreError:
        code = getattr(cause, "sqlite_errorname", "")
        if code in ("SQLITE_FULL", "SQLITE_IOERR_WRITE"):  # the second, at a user's disk quota
            return DiskFullError(f"Cannot use {self.name}: {cause}")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            self.on_damage(damage := DamagedError(self.name, str(cause)))
            return damage
        return StoreError(f"Cannot use {self.name}: {cause}")


def _typed(value: Any, kind: str) -> Any:
    return bool(value) if kind == "BOOLEAN" else value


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
