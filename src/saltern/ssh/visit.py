"""One job on one host: connect, run it at most once, and record how it ended.

The master's modules load only once `ssh` has been started, while it logs in and the host starts.
"""

import contextlib
import threading
import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from saltern.client.ssh import Outcome, SshRun
from saltern.errors import SalternError, describe_os_error
from saltern.messages.jobs import Result, State
from saltern.pillar.preloading import preload_renderers
from saltern.ssh.causes import HostError
from saltern.ssh.protocol import RAW
from saltern.ssh.roster.entry import Host, read_entry
from saltern.ssh.shell import Shell, connect

if TYPE_CHECKING:
    from saltern.ssh.records import Records

_ATTEMPTS = 5  # to get as far as a session, after failures that may pass


def prepare(run: SshRun) -> None:
    """Do the slow work that is the same for all hosts. Calling it again costs nothing."""
    _make_archives(run)
    _load(run)


def _make_archives(run: SshRun) -> None:
    from saltern.ssh.runtimes import own_code, own_libraries

    if run.job.function != RAW:
        own_code(run.config)
        own_libraries(run.config)


def _load(run: SshRun) -> None:
    from saltern.ssh.tree import read_ahead

    import_module("saltern.ssh.serving")
    if not run.job.function.startswith(("test.", RAW)):
        preload_renderers()
    read_ahead(run)


class Visit:
    """With `is_only`, this is the job's one target, and so records the job too."""

    def __init__(self, run: SshRun, minion: str, entry: Any, is_only: bool) -> None:
        self._run, self._minion, self._entry, self._is_only = run, minion, entry, is_only
        self._outcome = Outcome(Result(run.job.jid, "sent", minion))
        self._may_have_started = self._is_recorded = False
        self._open_records: Records | None = None

    def make(self) -> Outcome:
        try:
            self._connect_and_run()
        except SalternError as error:
            self._fail(str(error))
        except OSError as error:
            self._fail(f"On the controller: {describe_os_error(error)}.")
        except KeyboardInterrupt:
            self._fail("salt-ssh was interrupted.", is_hosts_fault=False)
            self._outcome.was_interrupted = True
        finally:
            if self._open_records:
                self._open_records.close()
        return self._outcome

    def _connect_and_run(self) -> None:
        if self._entry is NotImplemented:
            self._fail("The roster has no such id.", is_hosts_fault=False)
            return
        host = read_entry(self._minion, self._entry, self._run.config)
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                with connect(host, self._run.config) as shell:
                    self._run_in(shell, host)
                return
            except HostError as error:
                if self._may_have_started or not error.may_pass or attempt == _ATTEMPTS:
                    raise
                import random

                time.sleep(random.uniform(0.1, 0.5) * attempt)

    def _run_in(self, shell: Shell, host: Host) -> None:
        from saltern.ssh.bootstrap import get_ready

        run = self._run
        _make_archives(run)
        loading = threading.Thread(target=_load, args=[run])
        loading.start()
        try:
            get_ready(shell, host, run.config, needs_session=run.job.function != RAW)
        finally:
            loading.join()
        from saltern.ssh.serving import Session, run_raw

        records = self._records()
        if run.job.function == RAW:
            self._may_have_started = True
            self._outcome.result, self._outcome.revealed = run_raw(shell, host, run)
            self._record()
            return
        session = Session(shell, host, run, records)
        session.await_ready()
        self._may_have_started = True
        session.serve(self._outcome)
        self._record()
        session.acknowledge()

    def _records(self) -> "Records":
        if self._open_records is None:
            from saltern.ssh.records import Records

            self._open_records = Records(self._run.config)
            if self._is_only and not self._run.is_for_mine:
                self._open_records.begin(self._run.job, [self._minion])
        return self._open_records

    def _record(self, was_tried: bool = True) -> None:
        self._is_recorded = True
        self._records().end(self._outcome.result, was_tried)

    def _fail(self, cause: str, is_hosts_fault: bool = True) -> None:
        if self._is_recorded:  # only the receipt was lost
            return
        state: State = "unreachable"
        if self._may_have_started and self._run.job.function == RAW:
            state, cause = "lost", f"{cause} The command may have run."
        elif self._may_have_started:
            state = "unknown"
            cause += " The job may go on; the next run on this host collects its result."
        self._outcome.result = replace(self._outcome.result, state=state, cause=cause)
        with contextlib.suppress(SalternError):  # the store's fault may be the very cause
            self._record(is_hosts_fault)
