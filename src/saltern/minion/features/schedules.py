"""A minion's scheduler: where its schedules come from, and where its runs and records go."""

import asyncio
import contextlib
import os
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from saltern.config import MinionConfig
from saltern.errors import ArgumentError, ConfigError, LinkError, StoreError
from saltern.host.files import replace_file
from saltern.logs import Log
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job, Result
from saltern.messages.link import RenderedPillar
from saltern.messages.schedule import (
    EditSchedules,
    Listing,
    PillarSchedules,
    ReloadSchedules,
    Report,
)
from saltern.minion.events import Events
from saltern.minion.jobs.order import Inherited
from saltern.minion.jobs.runner import JobRunner
from saltern.minion.masters import Masters
from saltern.schedule import definitions
from saltern.schedule.causes import cause_of
from saltern.schedule.scheduler import Scheduler
from saltern.secrecy.known import Secrets
from saltern.secrecy.redaction import redact
from saltern.store.ledger import Ledger

log = Log(__name__)

_PILLAR = "schedule.pillar"
_DISABLED = "schedule.disabled"  # what `_schedule.conf` last switched off, in case it breaks
_LINK_TIMEOUT, _PILLAR_TIMEOUT = 5.0, 60.0  # together, well within the grace for a late run


class _StoredPillar(Struct, omit_defaults=True):
    """Stored, so that a minion which starts during an outage has its pillar's schedules."""

    keys: PillarSchedules = msgspec.field(default_factory=PillarSchedules)
    secrets: list[str] = []  # the decrypted values that occur in them
    plain_secrets: list[str] = []  # and the other secrets
    is_in_file: bool = False  # with secrets it is kept apart from the ledger, in a pillar cache


class Schedules:
    def __init__(
        self,
        config: MinionConfig,
        ledger: Ledger,
        jobs: JobRunner,
        masters: Masters,
        inherited: Inherited,
        events: Events,
    ) -> None:
        self._config, self._ledger, self._jobs = config, ledger, jobs
        self._masters, self._inherited, self._events = masters, inherited, events
        self.db, self.epoch = ledger.db, ledger.epoch
        self.note, self.set_note = ledger.note, ledger.set_note
        self._cache_file = os.path.join(config.cachedir, "pillar", "schedules")
        self._pillar = self._read_pillar()
        self._unreadable: dict[str, str] = {}
        try:
            self._listing = definitions.read_listing(config)
        except ConfigError as error:
            disabled = unpack(self.note(_DISABLED) or pack({}))
            self._listing = Listing(config=config.schedule, saved=disabled)
            self._unreadable = {"_schedule.conf": str(error)}
        self._scheduler = Scheduler(self)
        self.account = self._scheduler.account
        self._load()
        jobs.result_filters.append(self._redact_result)
        jobs.on_result.append(lambda _, result: self._scheduler.finish(result))
        masters.on_linked.append(lambda _: self._scheduler.report_again())

    async def run(self) -> None:
        await self._close_ended_runs()
        if not self._config.is_masterless:
            await self._wait_for_link()
        await self._scheduler.run()

    # --- Called for the minion's jobs ---

    def listing(self) -> Listing:
        return replace(self._listing, pillar=redact(self._listing.pillar, self._pillar.secrets))

    def edit(self, request: EditSchedules) -> None:
        path = definitions.saved_path(self._config)
        definitions.edit(self._listing, request.entries, request.persist, path)
        self._load()

    def reload(self, request: ReloadSchedules) -> dict[str, str]:
        files = definitions.read_listing(self._config, afresh=True)
        self._listing, self._unreadable = replace(files, unsaved=self._listing.unsaved), {}
        if request.pillar:
            self.take_pillar(request.pillar, self._masters.pillar)
        self._load()
        return self._scheduler.problems

    async def run_now(self, name: str) -> str | None:
        if not (schedule := self._scheduler.schedules.get(name)):
            raise ArgumentError(self._scheduler.problems.get(name, f"Job {name} does not exist."))
        jid = self._scheduler.run_now(schedule)
        await self.db.committed()
        return jid

    def take_pillar(self, keys: PillarSchedules, pillar: RenderedPillar | None) -> None:
        data, stored = [keys.schedule, keys.whens], _StoredPillar(keys)
        known = Secrets(self._config)
        known.add_named(data)
        if pillar:
            packed, decrypted = pack(keys), set(pillar.secrets) - set(pillar.plain_secrets or ())
            stored.secrets = sorted(each for each in decrypted if each.encode() in packed)
            known.add(pillar.secrets)
        stored.plain_secrets = known.within(data)
        if stored != self._pillar:
            self._pillar = stored
            self._load()
        try:
            if self._read_pillar() != stored:
                self._write_pillar(stored)
        except (StoreError, OSError) as error:  # the pillar is still good
            log.warning("Pillar's schedules could not be saved: %s", error)

    def _read_pillar(self) -> _StoredPillar:
        try:
            stored: _StoredPillar = unpack(self.note(_PILLAR) or pack({}), _StoredPillar)
            if stored.is_in_file:
                with open(self._cache_file, "rb") as file:
                    stored = unpack(file.read(), _StoredPillar)
        except (LinkError, OSError):
            log.error("The saved copy of pillar's schedules is damaged; they wait for a master")
            return _StoredPillar()
        return stored

    def _write_pillar(self, stored: _StoredPillar) -> None:
        if stored.secrets or stored.plain_secrets:
            os.makedirs(os.path.dirname(self._cache_file), 0o700, exist_ok=True)
            replace_file(self._cache_file, pack(stored), mode=0o600)
            self.set_note(_PILLAR, pack(_StoredPillar(is_in_file=True)))
        else:
            self.set_note(_PILLAR, pack(stored))
            with contextlib.suppress(FileNotFoundError):
                os.unlink(self._cache_file)

    # --- Called by the scheduler ---

    def start(self, job: Job) -> None:
        known = Secrets(self._config)
        known.add(self._inherited.schedule_secrets)
        secrets = known.within([job.args, job.kwargs, job.metadata])
        self._jobs.start_own(replace(job, secrets=secrets))

    def announce(self, kind: str, data: dict[str, Any]) -> None:
        try:
            self._events.send(f"salt/schedule/{self._config.id}/{kind}", data)
        except ArgumentError as error:
            log.error("The masters cannot be told of the schedules: %s", error)

    def report(self, report: Report) -> None:
        self.announce("report", msgspec.to_builtins(report))

    def conceal(self, data: Any) -> Any:
        return redact(data, self._inherited.schedule_secrets)

    def _load(self) -> None:
        self._inherited.schedule_secrets = self._pillar.secrets + self._pillar.plain_secrets
        definitions.add_pillar(
            self._listing, self._pillar.keys, unpack(self._inherited.grains or b"\x80")
        )
        self._scheduler.load(definitions.effective(self._listing), self._listing.whens)
        self._scheduler.problems |= self._unreadable
        disabled = pack(definitions.disabling_edits(self._listing.saved))
        with contextlib.suppress(StoreError):  # the next change tries again
            if disabled != (self.note(_DISABLED) or pack({})):
                self.set_note(_DISABLED, disabled)

    async def _close_ended_runs(self) -> None:
        """A run whose end went unnoticed would count against `maxrunning` for ever."""
        for jid in list(self._scheduler.runs):
            entry = self._ledger.find(jid)
            if entry is None:
                await self._scheduler.finish_and_commit(
                    Result(jid, "lost", cause="Its result was not kept.")
                )
            elif entry.result:
                await self._scheduler.finish_and_commit(entry.result)

    async def _wait_for_link(self) -> None:
        """A run that is due at start-up should find custom grains and pillar in place."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_LINK_TIMEOUT):
                while not self._masters.linked:
                    await asyncio.sleep(0.05)
            async with asyncio.timeout(_PILLAR_TIMEOUT):
                while not any(master.prepared.is_set() for master in self._masters):
                    await asyncio.sleep(0.05)

    def _redact_result(self, job: Job, result: Result) -> Result:
        """Take out the value that `return_job` withholds."""
        if not (run := self._scheduler.runs.get(job.jid)):
            return result
        if not run.return_job:
            result = replace(result, value=b"", cause=self.conceal(cause_of(result, quote=False)))
        return result
