"""How much a SQLite database can still hold, and giving back what its journal took."""

import contextlib
import os
import sys

from saltern.errors import StoreError
from saltern.store.sqlite import SqliteDatabase


def free_bytes(db: SqliteDatabase) -> int:
    """The free space on its disk and inside its file."""
    try:
        disk = os.statvfs(db.name)
    except OSError:
        return sys.maxsize  # unknown, so let the write decide
    unused: int = db.row("PRAGMA freelist_count")[0] * db.row("PRAGMA page_size")[0]
    return (disk.f_bfree if os.geteuid() == 0 else disk.f_bavail) * disk.f_frsize + unused


def shrink_journal(db: SqliteDatabase) -> None:
    """The journal otherwise stays as large as the largest write, even one that failed."""
    with contextlib.suppress(StoreError):  # logged by the database
        db.commit()
        db.shrink_journal()
