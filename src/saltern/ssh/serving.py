"""The controller's side of a session, from the job's start to the receipt for its result."""

import time
from typing import Any

from msgspec.structs import replace

from saltern.client.ssh import Outcome, SshRun
from saltern.daemon.results import make_result
from saltern.errors import LinkError, StoreError
from saltern.logs import Log
from saltern.messages.base import Call, Message
from saltern.messages.codec import pack
from saltern.messages.jobs import LEDGER_STATES, Result
from saltern.messages.link import TREE_SETTINGS
from saltern.registry.running import Returned
from saltern.secrecy.arguments import add_arguments
from saltern.secrecy.known import Secrets
from saltern.ssh import protocol
from saltern.ssh.gate import Gate
from saltern.ssh.records import Records
from saltern.ssh.roster.entry import Host
from saltern.ssh.shell import Shell
from saltern.ssh.tree import may_have_extensions

log = Log(__name__)


class Session:
    def __init__(self, shell: Shell, host: Host, run: SshRun, records: Records) -> None:
        self._connection, self._host, self._run = shell.connection, host, run
        self._records, self._gate = records, Gate(host, run, records)
        self._framing = protocol.Framing(protocol.marker_of(shell.nonce))
        self._collected: list[str] = []

    def await_ready(self) -> None:
        self._read(protocol.Ready)
        self._connection.when_closed = "The connection was lost."
        self._connection.carries_job = True

    def serve(self, outcome: Outcome) -> None:
        """Start the job, and answer it until its result is in `outcome`."""
        self._send(self._start())
        while True:
            match self._read(protocol.FromHost):
                case Call() as call:
                    self._send(self._gate.answer(call))
                case protocol.Printed(text):
                    log.info("%s: %s", self._host.id, text)
                case protocol.Earlier() as earlier:
                    self._collect(earlier, outcome)
                case protocol.Finished() as finished:
                    break
        outcome.result = self._own(replace(finished.result, jid=self._run.job.jid))
        outcome.revealed = finished.revealed
        if finished.job:
            self._records.hide_arguments(replace(finished.job, jid=self._run.job.jid))

    def acknowledge(self) -> None:
        self._send(protocol.Received([self._run.job.jid, *self._collected]))
        self._connection.finish()

    def _start(self) -> protocol.Start:
        config, host = self._run.config, self._host
        settings = {"log_level": config.log_level} | host.minion_opts | {"grains": host.grains}
        settings |= {name: getattr(config, name) for name in TREE_SETTINGS if name in config.raw}
        if host.mine_functions:
            settings["mine_functions"] = host.mine_functions
        return protocol.Start(
            self._run.job,
            host.id,
            settings,
            self._records.store.epoch,
            heartbeat=host.timeout / 4,
            has_extensions=may_have_extensions(config),
            wipe=config.ssh_wipe,
        )

    def _collect(self, earlier: protocol.Earlier, outcome: Outcome) -> None:
        result = earlier.result
        was_given_up = self._records.is_unknown(result.jid, self._host.id)
        if result.state == "running":
            is_news = was_given_up  # otherwise another run is waiting for it
        else:
            try:
                is_news = self._records.collect(earlier.function, self._own(result))
            except StoreError:  # it stays on the host
                return
            self._collected.append(result.jid)
        if is_news:
            outcome.earlier.append((earlier.function, replace(result, minion=self._host.id)))

    def _own(self, result: Result) -> Result:
        """A host speaks only for itself."""
        if result.state not in LEDGER_STATES:
            raise LinkError(f"It reported '{result.state}', which no job ends as.")
        return replace(result, minion=self._host.id, job=None, path=[], kept=b"")

    def _send(self, message: Message) -> None:
        self._connection.send(self._framing.frame(message))

    def _read(self, kind: Any) -> Any:
        return self._connection.wait_for(lambda received: self._framing.take(received, kind))


def run_raw(shell: Shell, host: Host, run: SshRun) -> tuple[Result, bytes]:
    """Give the result to store, and the real value if that differs."""
    began, secrets = time.time(), Secrets(run.config)
    add_arguments(secrets, run.job)
    secrets.add(filter(None, (host.passwd, host.sudo_passwd)))
    with shell.patiently(run.job.time_limit):
        status, stdout, stderr = shell.run_raw(run.job.args[0])
    value = {"retcode": status, "stdout": stdout, "stderr": stderr}
    stored = secrets.redact(value)
    result = make_result(run.job, Returned(stored, status), began)
    result.minion, result.is_redacted = host.id, stored != value
    return result, pack(value) if result.is_redacted else b""
