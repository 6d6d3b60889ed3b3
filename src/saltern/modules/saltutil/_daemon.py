"""A job's control over its own minion, which it keeps through that minion's restart."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Callable

import psutil

from saltern.client.channel import Channel, HungUpError
from saltern.config import Config
from saltern.errors import CommandError, SalternError
from saltern.host import process
from saltern.host.bundles import MINION
from saltern.host.files import remove_path
from saltern.messages.upgrade import TRIAL_PASSED, Daemon, DescribeDaemon, RestartInto
from saltern.store.ledger import MIGRATIONS
from saltern.store.recovery import set_aside

_ANSWER_TIMEOUT = 10.0
_MANAGER_RESTARTS_WITHIN = 10.0  # twice the RestartSec of the systemd unit


class MinionDaemon:
    """`timeout` is how long each step may take."""

    def __init__(self, config: Config, timeout: float) -> None:
        self._config, self._timeout = config, timeout
        if not (first := self._describe()):
            raise CommandError("This needs a running salt-minion")
        self._first, self._process = first, psutil.Process(first.pid)
        self.bundle = _bundle_of(first)  # the one that it ran at first

    def try_bundle(self, bundle: str) -> None:
        """Raise unless that bundle's minion starts, links and runs a job. This one runs on."""
        try:
            ended = process.run(
                self._command(bundle, "--foreground", "--trial"),
                cwd=self._first.folder,
                timeout=self._timeout,
                merge_stderr=True,
            )
        except CommandError as error:
            raise CommandError(f"The new bundle cannot start. {error}") from None
        finally:
            remove_path(os.path.join(self._config.cachedir, "trial"))
        if ended.retcode or TRIAL_PASSED not in ended.stdout:
            late = f"did not link within {self._timeout:g} s"
            problem = late if ended.timed_out else f"ended with status {ended.retcode}"
            said = "\n".join(ended.stdout.splitlines()[-5:])[-2000:] or "It printed nothing."
            raise CommandError(f"The new bundle {problem}, so the old one runs on. {said}")

    def restart_into(self, bundle: str) -> None:
        """Wait until it has stopped serving, or raise if it refuses to."""
        request = RestartInto(os.path.join(bundle, MINION), self._timeout)
        with contextlib.suppress(HungUpError, OSError), self._connect() as channel:
            channel.start(request)(self._timeout + _ANSWER_TIMEOUT)
            channel.read(None, 2 * _ANSWER_TIMEOUT)  # nothing more comes, until it hangs up

    def await_link(self, bundle: str) -> str:
        """Wait until it runs from `bundle` and is linked. Otherwise say what went wrong."""

        def is_linked() -> bool:
            now = self._describe()
            return bool(now and now.is_linked and _bundle_of(now) == bundle)

        if _wait(lambda: not self._is_alive() or is_linked(), self._timeout):
            return "" if self._is_alive() else "exited; see the minion's log"
        return f"did not link within {self._timeout:g} s"

    def bring_back(self) -> None:
        """Have the first bundle run again, whatever state the new one is in."""
        ledger = os.path.join(self._config.cachedir, "ledger.db")
        is_migrated = _format_of(ledger) > len(MIGRATIONS)
        if self._describe() and not is_migrated:
            with contextlib.suppress(SalternError):
                self.restart_into(self.bundle)
                return
        with contextlib.suppress(psutil.Error):
            self._process.kill()
        _wait(lambda: not self._is_alive(), self._timeout)
        if is_migrated:
            set_aside(ledger, "ledger", "a release that failed has changed its format")
        # A service manager, if there is one, must be the one to start it, or it would lose track.
        if not _wait(self._describe, min(self._timeout, _MANAGER_RESTARTS_WITHIN)):
            process.start(self._command(self.bundle, "--daemon"), cwd=self._first.folder)

    def _command(self, bundle: str, *options: str) -> list[str]:
        return [os.path.join(bundle, MINION), *self._first.arguments, *options]

    def _is_alive(self) -> bool:
        try:
            return bool(self._process.is_running() and self._process.status() != "zombie")
        except psutil.Error:
            return False

    def _describe(self) -> Daemon | None:
        try:
            with self._connect() as channel:
                found: Daemon = channel.start(DescribeDaemon(), Daemon)(_ANSWER_TIMEOUT)
        except (SalternError, OSError):
            return None
        return found

    def _connect(self) -> "contextlib.closing[Channel]":
        """Unlike the job's own connection, this does not wait for a minion that is down."""
        return contextlib.closing(Channel.connect(self._config.minion_socket, "minion"))


def _bundle_of(daemon: Daemon) -> str:
    return os.path.dirname(os.path.dirname(daemon.program))


def _format_of(ledger: str) -> int:
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(ledger)) as db:
        return int(db.execute("PRAGMA user_version").fetchone()[0])
    return 0


def _wait(condition: Callable[[], object], timeout: float) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True
