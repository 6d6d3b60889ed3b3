"""A job's real arguments, kept encrypted for as long as the job may still have to be sent."""

from collections.abc import Callable
from functools import lru_cache

from saltern.config import Config
from saltern.messages.codec import pack, unpack
from saltern.messages.jobs import Job
from saltern.secrecy.arguments import job_to_keep
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer

_SEALED_JOB = "sealed_job"
_OWNER = "(job) "  # no minion can have such an id


class SecretArguments:
    def __init__(
        self, config: Config, store: MasterStore, sealer: Sealer, now: Callable[[], float]
    ) -> None:
        self._config, self._store, self._sealer, self._now = config, store, sealer, now
        self._open = lru_cache(maxsize=8)(self._unseal)  # one job goes to many minions in a row

    def conceal(self, record: JobRecord, job: Job) -> None:
        """Give `record` the copy of `job` that may be kept."""
        record.job = job_to_keep(self._config, job)
        if record.job is not job:
            record.is_redacted = True
            if self._now() < record.start_by:
                self._save(job.jid, self._sealer.seal(pack(job)))

    def real_job(self, record: JobRecord) -> Job | None:
        """None if the real arguments are gone, and then the job must not be sent."""
        if not record.is_redacted:
            return record.job
        sealed = self._store.minions.fact(_OWNER + record.job.jid, _SEALED_JOB)
        return self._open(sealed) if sealed else None

    def sweep(self) -> None:
        """Delete the arguments that no target waits for, and share the rest with new masters."""
        jobs = self._store.jobs
        for owner, sealed in self._store.minions.facts(_SEALED_JOB).items():
            record = jobs.job(jid := owner.removeprefix(_OWNER))
            if not record or self._now() >= record.start_by or not jobs.has_open_targets(jid):
                self._save(jid, None)
                self._open.cache_clear()
            elif self._sealer.readers_changed(sealed) and (plain := self._sealer.open(sealed)):
                self._save(jid, self._sealer.seal(plain))

    def _save(self, jid: str, sealed: bytes | None) -> None:
        self._store.minions.set_fact(_OWNER + jid, _SEALED_JOB, sealed)

    def _unseal(self, sealed: bytes) -> Job | None:
        plain = self._sealer.open(sealed)
        return unpack(plain, Job) if plain else None
