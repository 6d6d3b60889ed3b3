"""A versioned database whose writes are committed in groups.

Stores write SQL that both SQLite and PostgreSQL read, with `?` or `?1` for values. Each has a list
of migrations, of which the nth takes it from version n to n + 1. Released ones never change.
"""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from saltern.errors import StoreError
from saltern.logs import Log, Throttled

log = Log(__name__)

SCAN_BATCH = 500

Action = Callable[[], object]


class Database(ABC):
    """Writes collect in one transaction, which locks out every other writer.

    A daemon sets `defer` to its loop's `call_soon`, so that all the writes of one turn share one
    sync to disk. Anyone else calls `commit`.
    """

    _faults: type[Exception]  # what the driver raises

    def __init__(self, name: str) -> None:
        self.name = name
        self.defer: Callable[[Action], object] | None = None
        self.on_undo: Callable[[], object] = lambda: None
        self.on_rollback: Callable[[], object] = lambda: None  # it was restored while in use
        self._waiting: list[tuple[Action, Callable[[StoreError], object] | None]] = []
        self._complaints = Throttled(log)
        self._is_closed = False

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    def scan(self, tables: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
        """Read whole tables in batches, as they were at one moment, without holding up writers."""

    def has_room_for(self, size: int) -> bool:
        """False if it is known that the disk cannot take this many more bytes."""
        return True

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._guard():
            return self._read(query, values)

    def row(self, query: str, *values: Any) -> Any:
        found = self.rows(query, *values)
        return found[0] if found else None

    def write(self, statement: str, *values: Any) -> None:
        self.write_many(statement, [values])

    def write_many(self, statement: str, rows: Iterable[Sequence[Any]]) -> None:
        self.begin()
        with self._guard():
            self._write(statement, rows)

    def begin(self) -> None:
        if not self.in_transaction:
            with self._guard():
                if self.defer:
                    self.defer(self._commit_quietly)
                self._begin()

    def after_commit(
        self, action: Action, otherwise: Callable[[StoreError], object] | None = None
    ) -> None:
        """Act once everything written so far is on disk, which may be now."""
        if self.in_transaction:
            self._waiting.append((action, otherwise))
        else:
            action()

    async def committed(self) -> None:
        import asyncio

        outcome: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.after_commit(lambda: outcome.set_result(None), outcome.set_exception)
        await asyncio.shield(outcome)

    def commit(self) -> None:
        if self.in_transaction:
            with self._guard():
                self._commit()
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
        with contextlib.suppress(self._faults):
            self._undo(error)
        self.on_undo()
        waiting, self._waiting = self._waiting, []
        for _, otherwise in waiting:
            if otherwise:
                otherwise(error)

    def close(self) -> None:
        self._commit_quietly()
        self._is_closed = True
        self._close()

    def _commit_quietly(self) -> None:
        if not self._is_closed:  # a deferred commit can come later
            with contextlib.suppress(StoreError):  # logged, and passed to those who waited
                self.commit()

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except self._faults as cause:
            error = self._explain(cause)
            if self.defer:
                self._complaints.warning(str(error), "%s", error)
            self.abandon(error)
            raise error from None

    def _refuse_newer(self, version: int, migrations: Sequence[str]) -> None:
        if version > len(migrations):
            raise StoreError(
                f"{self.name} has format {version}, from a newer Saltern; this release reads "
                f"formats up to {len(migrations)}"
            )

    @abstractmethod
    def _read(self, query: str, values: Sequence[Any]) -> list[Any]: ...

    @abstractmethod
    def _write(self, statement: str, rows: Iterable[Sequence[Any]]) -> None: ...

    @abstractmethod
    def _begin(self) -> None: ...

    @abstractmethod
    def _commit(self) -> None: ...

    @abstractmethod
    def _undo(self, error: StoreError) -> None: ...

    @abstractmethod
    def _close(self) -> None: ...

    @abstractmethod
    def _explain(self, cause: Exception) -> StoreError: ...
