"""Queues in SQLite, laid out as Salt's are: a file for each, with a table of the same name."""

import contextlib
import json
import os
import re
import sqlite3
from collections.abc import Iterator
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError


class SqliteQueues:
    """Its methods are the functions that a module in `_queues` has."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def list_queues(self) -> list[str]:
        files = os.listdir(self._folder) if os.path.isdir(self._folder) else []
        return sorted(name.removesuffix(".db") for name in files if name.endswith(".db"))

    def list_items(self, queue: str) -> list[str]:
        with self._open(queue) as db:
            return [name for (name,) in db.execute(f'SELECT name FROM "{queue}" ORDER BY id')]

    def list_length(self, queue: str) -> int:
        return len(self.list_items(queue))

    def insert(self, queue: str, items: Any) -> bool:
        try:
            with self._open(queue, create=True) as db:
                db.executemany(f'INSERT INTO "{queue}" (name) VALUES (?)', _rows(items))
        except sqlite3.IntegrityError:
            raise CommandError("Item already exists in this queue. Nothing was added.") from None
        return True

    def delete(self, queue: str, items: Any) -> bool:
        with self._open(queue) as db:
            db.executemany(f'DELETE FROM "{queue}" WHERE name = ?', _rows(items))
        return True

    def pop(self, queue: str, quantity: Any = 1, is_runner: bool = False) -> list[Any]:
        if quantity != "all" and not str(quantity).isdecimal():
            raise ArgumentError(f"'quantity' must be a number or all, not {quantity!r:.100}")
        most = -1 if quantity == "all" else min(int(quantity), 2**62)
        with self._open(queue) as db:
            query = f'SELECT name FROM "{queue}" ORDER BY id LIMIT ?'
            rows = db.execute(query, [most]).fetchall()
            db.executemany(f'DELETE FROM "{queue}" WHERE name = ?', rows)
            return [_read_runner(name) if is_runner else name for (name,) in rows]

    @contextlib.contextmanager
    def _open(self, queue: str, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. A queue that does not exist is an empty one."""
        if not re.fullmatch(r"\w[\w.-]{0,199}", queue):
            raise ArgumentError(f"{queue!r:.100} cannot name a queue")
        path = os.path.join(self._folder, f"{queue}.db")
        if create:
            os.makedirs(self._folder, 0o700, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        try:
            db = sqlite3.connect(path if os.path.exists(path) else ":memory:", timeout=30)
            with contextlib.closing(db), db:
                db.execute("BEGIN IMMEDIATE")
                columns = "id INTEGER PRIMARY KEY, name TEXT UNIQUE"
                db.execute(f'CREATE TABLE IF NOT EXISTS "{queue}" ({columns})')
                yield db
        except sqlite3.IntegrityError:
            raise
        except sqlite3.Error as error:
            raise CommandError(f"Cannot use {path}: {error}") from None


def _rows(items: Any) -> list[tuple[str]]:
    return [(item if isinstance(item, str) else json.dumps(item),) for item in as_list(items)]


def _read_runner(item: str) -> Any:
    """Text that is not JSON is given as it is, so that it cannot block the queue."""
    try:
        return json.loads(item)
    except ValueError:
        return item
