"""The mine for hosts of the roster. No daemon keeps theirs up to date, so a read does."""

import contextlib
import fcntl
import os
import time

from msgspec.structs import replace

from saltern.client.master import MasterClient, MasterDownError
from saltern.client.ssh import SshRun, run_over_ssh
from saltern.errors import TargetError
from saltern.logs import Log
from saltern.master.features.mine import FACT
from saltern.master.fleet.minion_limits import exact_type
from saltern.master.fleet.ssh_hosts import facts_for, load_contact, matches_contact
from saltern.master.fleet.vouching import admits
from saltern.messages.codec import unpack
from saltern.messages.health import SshContact
from saltern.messages.jobs import Job, new_jid
from saltern.messages.mine import ChangeMine, Entry, Findings, Mine, ReadMine
from saltern.ssh.records import Records
from saltern.ssh.roster import load_roster
from saltern.targeting.expression import Facts, Target, parse_target

log = Log(__name__)


class RosterMine:
    def __init__(self, minion: str, run: SshRun, records: Records) -> None:
        self._minion, self._run, self._records = minion, run, records
        self._config, self._facts = records.config, records.store.minions

    def change(self, request: ChangeMine) -> None:
        for entry in request.put.values():  # a bad target fails here, and not on each read
            if entry.allow_tgt:
                self._parse(entry.allow_tgt, entry.allow_tgt_type)
        packed = request.applied_to(self._mine_of(self._minion))
        self._facts.set_fact(self._minion, FACT, packed)
        self._records.store.db.commit()

    def read(self, request: ReadMine) -> Findings:
        """A running master adds what its minions have shared."""
        target, findings = self._parse(request.target, request.target_type), Findings()
        with contextlib.suppress(MasterDownError):
            as_host = replace(request, reader=self._minion)
            findings = MasterClient(self._config).ask(as_host, Findings)
        ids = list(load_roster(self._config, self._run.job.target).entries)
        if not target.uses:
            ids = [minion for minion in ids if target.matches(Facts(minion))]
        if not self._run.is_for_mine:
            self._refresh(ids)
        for minion in ids:
            if matches_contact(target, minion, self._contact(minion)):
                for name, entry in self._mine_of(minion).items():
                    if name in request.names and self._may_read(entry):
                        findings.setdefault(name, {})[minion] = entry.value
        return findings

    def _refresh(self, ids: list[str]) -> None:
        """Each host is asked once in a run, however many read its mine."""
        with open(os.path.join(self._config.cachedir, "ssh", "mine.lock"), "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (old := [m for m in ids if self._contact(m).mine_asked < self._run.began]):
                return
            job = Job("mine.update", jid=new_jid(), target=old, target_type="list")
            # These belong to the operator's job, and the host that asks is still at work.
            config = replace(self._config, regen_thin=False, ssh_run_pre_flight=False)
            config.ssh_key_deploy = config.ssh_approve = False
            for result in run_over_ssh(SshRun(config, job, is_for_mine=True)):
                if not result.ok:
                    log.warning("The mine of %s is as it was: %s", result.minion, result.shown())
            with self._records.transaction():
                for minion in old:
                    self._records.note_contact(minion, mine_asked=time.time())

    def _may_read(self, entry: Entry) -> bool:
        if not entry.allow_tgt:
            return True
        try:
            rule = self._parse(entry.allow_tgt, entry.allow_tgt_type)
        except TargetError:  # such as a nodegroup that has since been removed
            return False
        reader = facts_for(rule, self._minion, self._contact(self._minion))
        try:
            return bool(reader and admits(rule, reader, self._facts, self._config))
        finally:
            self._records.store.db.commit()

    def _parse(self, target: str | list[str], target_type: str) -> Target:
        return parse_target(target, exact_type(target_type), self._config.nodegroups)

    def _contact(self, minion: str) -> SshContact:
        return load_contact(self._facts, minion)

    def _mine_of(self, minion: str) -> Mine:
        stored = self._facts.fact(minion, FACT)
        return unpack(stored, Mine) if stored else {}
