"""The private folder on a host, and cleaning it up.

code-DIGEST/, libraries-DIGEST/, bundle-DIGEST/    what controllers have sent
session-PID-NONCE/                                 one session's socket and partial uploads
hosts/ID/                                          a minion's `root_dir`, for each roster id
jobs/ID/JID                                        see `job_files`
wipe                                               the last session to end removes the folder
"""

import contextlib
import os
import time

from msgspec import Struct

_KEPT_FOR = 7 * 86_400  # seconds since a session last used something that was sent


class Folder(Struct, frozen=True):
    code: str
    libraries: str  # or the bundle
    session: str

    @property
    def path(self) -> str:
        return os.path.dirname(self.session)

    @property
    def socket(self) -> str:
        return os.path.join(self.session, "socket")

    def home_of(self, minion: str) -> str:
        return os.path.join(self.path, "hosts", minion)

    def jobs_of(self, minion: str) -> str:
        return os.path.join(self.path, "jobs", minion)

    def leave(self, wipe: bool, is_temporary: bool) -> None:
        if is_temporary:
            _remove(self.path)
            return
        with contextlib.suppress(OSError):  # another session may be wiping it
            if wipe:
                os.close(os.open(os.path.join(self.path, "wipe"), os.O_CREAT, 0o600))
            for used in (self.code, self.libraries):
                os.utime(used)
        _remove(self.session)
        with contextlib.suppress(OSError):
            self._clean_if_unused()

    def _clean_if_unused(self) -> None:
        names = os.listdir(self.path)
        sessions = [name for name in names if name.startswith("session-")]
        if any(map(_is_alive, sessions)):
            return
        if "wipe" in names:
            self._wipe(names)
            return
        for name in names:
            path = os.path.join(self.path, name)
            is_sent = name.startswith(("code-", "libraries-", "bundle-"))
            if name in sessions or (is_sent and os.path.getmtime(path) < time.time() - _KEPT_FOR):
                os.rename(path, self.session)  # so that no run finds half of it
                _remove(self.session)

    def _wipe(self, names: list[str]) -> None:
        """Results that wait to be collected stay. The next run with -w removes the rest."""
        if not any(files for _, _, files in os.walk(os.path.join(self.path, "jobs"))):
            os.rename(self.path, aside := f"{self.path}.{os.path.basename(self.session)}")
            _remove(aside)
            return
        os.mkdir(self.session)
        for name in set(names) - {"jobs"}:
            os.rename(os.path.join(self.path, name), os.path.join(self.session, name))
        _remove(self.session)


def _is_alive(session: str) -> bool:
    try:
        os.kill(int(session.split("-")[1]), 0)
    except (OSError, ValueError):  # a process of another user's is not the session's
        return False
    return True


def _remove(path: str) -> None:
    import shutil

    shutil.rmtree(path, ignore_errors=True)
