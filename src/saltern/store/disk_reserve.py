"""Disk space held in reserve, so that a full disk still admits the job that will clear it."""

import contextlib
import os

from saltern.logs import Log

log = Log(__name__)

SIZE = 4 * 2**20
_PIECE = 2**16


class DiskReserve:
    def __init__(self, folder: str) -> None:
        self._folder, self._path = folder, os.path.join(folder, "ballast")

    def allocate(self) -> None:
        """Reserve the space, unless that is done or would use much of what is left."""
        with contextlib.suppress(OSError):
            if os.path.exists(self._path) and os.path.getsize(self._path) >= SIZE:
                return
            disk = os.statvfs(self._folder)
            if disk.f_bavail * disk.f_frsize >= 2 * SIZE:
                with open(self._path, "wb") as file:
                    for _ in range(SIZE // _PIECE):
                        file.write(os.urandom(_PIECE))  # zeros would be compressed away

    def release(self) -> bool:
        """Free the space, and tell whether any was reserved."""
        try:
            os.unlink(self._path)
        except OSError:
            return False
        log.warning("Gave up the space reserved in %s; is that disk full?", self._path)
        return True
