"""What a daemon does about a damaged database.

Both remedies give it a new epoch, so that it never denies running a job that it has forgotten.
"""

import asyncio
import contextlib
import os
import time
from collections.abc import Iterator

from saltern.errors import RestartError, StoreError, describe_os_error
from saltern.logs import Log
from saltern.store.database import Database
from saltern.store.sqlite import DamagedError, SqliteDatabase

log = Log(__name__)


def set_aside(path: str, what: str, problem: str) -> None:
    aside = f"{path}.damaged-{time.strftime('%Y%m%d%H%M%S')}"
    try:
        for suffix in ("-wal", "-shm", ""):  # a new file must never meet the old one's journal
            with contextlib.suppress(FileNotFoundError):
                os.rename(path + suffix, aside + suffix)
    except OSError as error:
        cause = describe_os_error(error)
        raise StoreError(f"The {what} is damaged, and cannot be set aside: {cause}") from None
    log.error("The %s is damaged (%s). It is now %s; starting a new one", what, problem, aside)


@contextlib.contextmanager
def restarting_if_damaged(path: str, what: str) -> Iterator[None]:
    """Put this around the whole use of a database, closing included."""
    try:
        yield
    except DamagedError as error:
        if error.path != path:
            raise
        set_aside(path, what, str(error))
        raise RestartError(f"The {what} has been replaced") from None


async def until_damaged(database: Database) -> None:
    """Wait for ever, or raise the first sign of damage that any use of the database meets."""
    signs: asyncio.Queue[DamagedError | RestartError] = asyncio.Queue()
    database.on_rollback = lambda: signs.put_nowait(
        RestartError(f"The contents of {database.name} have gone back in time")
    )
    if isinstance(database, SqliteDatabase):
        database.on_damage = signs.put_nowait
    raise await signs.get()


def detect_lost_commits(database: SqliteDatabase, what: str) -> bool:
    """Count commits both in the database and beside it, and tell whether it has fallen behind.

    SQLite takes a damaged journal for a torn write, and drops its commits in silence. The count
    beside it is written after the commit, so it needs no sync: it can be behind, but never ahead.
    """
    path = f"{database.name}-count"
    epoch, commits = database.row("SELECT epoch, commits FROM identity")
    if (missing := _recorded_count(path, epoch) - commits) > 0:
        database.write("UPDATE identity SET epoch = lower(hex(randomblob(16)))")
        database.commit()
        epoch = database.row("SELECT epoch FROM identity")[0]
        log.error(
            "The %s is damaged, or is an older copy: %s lacks its last %d commits. Jobs that it "
            "no longer knows will be reported as lost, and will not run again",
            what,
            database.name,
            missing,
        )

    def record_count(count: int) -> None:
        with contextlib.suppress(OSError):
            file = os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)
            try:
                os.write(file, f"{epoch} {count:20}\n".encode())
            finally:
                os.close(file)

    database.on_commit_count = record_count
    return bool(missing > 0)


def _recorded_count(path: str, epoch: str) -> int:
    try:
        with open(path) as file:
            whose, count = file.readline().split()
        return int(count) if whose == epoch else 0
    except (OSError, ValueError):
        return 0
