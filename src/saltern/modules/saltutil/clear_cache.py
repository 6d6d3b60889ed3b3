"""Dropping the copies that a minion can fetch or make again."""

import contextlib
import os
import time

from saltern.engine.lock import HostLock
from saltern.registry import Context, execution

# Not the ledger, running jobs' files, locks, backups or synced code: those are not copies.
_CACHES = ("tree", "files", "localfiles", "extrn_files", "templates", "renders")


@execution("saltutil.clear_cache", effect="writes", on="minion")
def clear_cache(ctx: Context, days: float = -1) -> bool:
    """Delete cached files and templates; with `days`, only those that are older.

    It waits for a state run to end. Job records, undelivered results and backups stay.

    Example: salt '*' saltutil.clear_cache days=7
    """
    cutoff = time.time() - days * 86_400 if days > 0 else float("inf")
    with ctx.shared(HostLock).hold(True):
        for name in _CACHES:
            _clear(os.path.join(ctx.config.cachedir, name), cutoff)
    return True


def _clear(top: str, cutoff: float) -> None:
    for folder, _, files in os.walk(top):
        for path in (os.path.join(folder, file) for file in files):
            with contextlib.suppress(FileNotFoundError):
                # Another job may be in the middle of fetching a partial file.
                if not path.endswith(".partial") and os.lstat(path).st_mtime < cutoff:
                    os.unlink(path)
