"""Opening `keys.db` so that a damaged file never passes for a new one.

SQLite takes an empty file for a new database, and deletes the journal beside it. With
`auto_accept`, a master that had forgotten its keys would give each id to whoever asked first. So
the file gets its name only once it is complete, and one that is incomplete is refused untouched.
"""

import contextlib
import os
from collections.abc import Sequence

from saltern.errors import StoreError, describe_os_error
from saltern.store.sqlite import DamagedError, SqliteDatabase

_SMALLEST_PAGE = 512


def open_key_file(path: str, migrations: Sequence[str]) -> SqliteDatabase:
    has_journal = _size(f"{path}-wal")  # read first: another process may be making both
    if _size(path) is None:
        if has_journal:
            raise _damaged(path, f"it is missing, but {path}-wal is there")
        _create(path, migrations)
    check_size(path)
    try:
        database = SqliteDatabase(path, migrations)
    except DamagedError:
        raise _damaged(path, "it is cut short, or is not a database") from None
    with contextlib.suppress(DamagedError):
        if database.row("PRAGMA quick_check(1)")[0] == "ok":
            # Each commit goes on into the file itself, so that a lost journal loses no key.
            database.row("PRAGMA wal_autocheckpoint = 1")
            return database
    database.close()
    raise _damaged(path, "it is cut short, or its contents are damaged")


def check_size(path: str) -> None:
    size = _size(path)
    if size == 0:
        raise _damaged(path, "it is empty")
    if size and size % _SMALLEST_PAGE:
        raise _damaged(path, "it is cut short, or is not a database")


def _create(path: str, migrations: Sequence[str]) -> None:
    partial = f"{path}.new-{os.urandom(8).hex()}"
    try:
        SqliteDatabase(partial, migrations).close()
        with contextlib.suppress(FileExistsError):  # another process was quicker
            os.link(partial, path)
    except StoreError as error:
        raise StoreError(str(error).replace(partial, path)) from None
    except OSError as error:
        raise StoreError(f"Cannot create {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            os.unlink(partial)


def _size(path: str) -> int | None:
    try:
        return os.path.getsize(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreError(f"Cannot open {describe_os_error(error)}") from None


def _damaged(path: str, problem: str) -> DamagedError:
    advice = f"Restore it from a backup, or remove {path}* and accept every key again"
    return DamagedError(path, f"{problem}. {advice}")
