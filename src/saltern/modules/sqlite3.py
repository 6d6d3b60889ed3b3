"""SQLite databases on this host, through the library that Python has."""

import os
import sqlite3
from contextlib import closing
from typing import Any
from urllib.parse import quote

from saltern.errors import CommandError
from saltern.registry import Context, execution


@execution("sqlite3.sqlite_version", effect="reads")
def sqlite_version(ctx: Context) -> str:
    """Give the version of the SQLite library.

    Example: salt '*' sqlite3.sqlite_version
    """
    return sqlite3.sqlite_version


@execution("sqlite3.modify", effect="writes")
def modify(ctx: Context, db: str, sql: str) -> bool:
    """Run one statement, and make the database if it is missing.

    Example: salt web01 sqlite3.modify /srv/app.db 'DELETE FROM sessions'
    """
    _run(db, sql, "rwc")
    return True


@execution("sqlite3.fetch", effect="writes")
def fetch(ctx: Context, db: str, sql: str) -> list[list[Any]]:
    """Run one statement on a database that exists, and give its rows.

    Example: salt web01 sqlite3.fetch /srv/app.db 'SELECT count(*) FROM sessions'
    """
    return _run(db, sql, "rw")


@execution("sqlite3.tables", effect="reads")
def tables(ctx: Context, db: str) -> list[list[Any]]:
    """List the tables, each as a row that holds its name.

    Example: salt web01 sqlite3.tables /srv/app.db
    """
    return _run(db, "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY 1", "ro")


@execution("sqlite3.indices", "sqlite3.indexes", effect="reads")
def indices(ctx: Context, db: str) -> list[list[Any]]:
    """List the indexes, each as a row that holds its name.

    Example: salt web01 sqlite3.indices /srv/app.db
    """
    return _run(db, "SELECT name FROM sqlite_master WHERE type = 'index' ORDER BY 1", "ro")


def _run(db: str, sql: str, mode: str) -> list[list[Any]]:
    address = f"file://{quote(os.path.abspath(db))}?mode={mode}"
    try:
        with closing(sqlite3.connect(address, uri=True, isolation_level=None)) as connection:
            return [list(row) for row in connection.execute(sql)]
    except sqlite3.Error as error:
        raise CommandError(f"{db}: {error}") from None
