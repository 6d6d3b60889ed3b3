"""Noticing that a file which a daemon holds open has been removed or replaced."""

import contextlib
import os

CHECK_INTERVAL = 1.0


class WatchedFiles:
    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, int]] = {}

    def add(self, *paths: str) -> None:
        """Those that do not exist are not in use, as `store.db` is not in a cluster."""
        for path in filter(os.path.exists, paths):
            self._seen[path] = _identity(path)

    def remove(self, path: str) -> None:
        """Delete a file that is no longer needed, without it counting as lost."""
        self._seen.pop(path, None)
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)

    def first_lost(self) -> str | None:
        for path, identity in self._seen.items():
            try:
                if _identity(path) != identity:
                    return path
            except (FileNotFoundError, NotADirectoryError):
                return path
            except OSError:  # a failing disk, which a restart would not mend
                continue
        return None


# The daemon starts again if it loses one of these.
essential_files = WatchedFiles()


def database_files(path: str) -> list[str]:
    return [path, f"{path}-wal", f"{path}-shm"]


def _identity(path: str) -> tuple[int, int]:
    found = os.stat(path)
    return found.st_dev, found.st_ino
