"""Rendering one host's pillar as a master's worker does, with the same checks on its claims."""

import signal
from typing import NoReturn

from msgspec.structs import replace

from saltern.errors import PillarError
from saltern.logs import Log
from saltern.master.bus import Bus
from saltern.master.fleet.grants import grains_of, is_operators
from saltern.master.workers.approvals import Approvals, approve_claim, load_refusal
from saltern.master.workers.messages import Baseline, PillarReply, PillarTask
from saltern.master.workers.pillar import render
from saltern.master.workers.pillar_sources import check_sources
from saltern.messages.approval import Claim
from saltern.messages.codec import pack, unpack
from saltern.messages.health import PILLAR_ERROR
from saltern.messages.jobs import Job, Result
from saltern.messages.link import FetchPillar, RenderedPillar
from saltern.ssh.records import Records
from saltern.ssh.roster.entry import Host
from saltern.store.jobs import JobRecord

log = Log(__name__)


class _TooSlow(BaseException):
    """Not an `Exception`, which a template's own error handling would take."""


class HostPillar:
    """It runs in the host's own process, so users' Python that it loads serves no other host."""

    def __init__(self, host: Host, job: Job, records: Records) -> None:
        self._host, self._job, self._records = host, job, records
        self._config, self._facts = records.config, records.store.minions
        self._approvals = Approvals(records.store, Bus(records.store), lambda _: True)
        self._is_operators = is_operators(JobRecord(job, 0, 0))

    def take_operators_word(self) -> None:
        """`--approve`, and the values that a `grains.*` job names."""
        minion = self._host.id
        if not (self._config.ssh_approve or self._job.function.startswith("grains.")):
            return
        with self._records.transaction():
            self._approvals.note_job(JobRecord(self._job, 0, 0), Result("", "sent", minion))
            refusal = load_refusal(self._facts, minion)
            if self._config.ssh_approve and refusal and refusal.claim and not refusal.is_approved:
                approve_claim(self._facts, minion, refusal)

    def fetch(self, request: FetchPillar) -> RenderedPillar:
        minion, usual = self._host.id, self._host.minion_opts.get("pillarenv")
        is_usual = not request.override and request.pillarenv == usual
        grains = pack(unpack(request.grains, dict) | self._host.grains)
        request = replace(request, grains=grains, is_usual=is_usual, wants_data=True)
        task = PillarTask(minion, {}, request)
        baseline = self._approvals.baseline(minion, request)
        self._records.store.db.commit()  # other hosts need the store while this renders
        task.baseline = baseline and self._with_operators_choices(baseline, request)
        reply = self._render(task)
        if reply.unapproved:
            changed = " and ".join(reply.unapproved)
            reply.problems = [
                f"This host's changed {changed} would add a secret to its pillar. To approve "
                f"that, run salt-ssh on {minion} with --approve"
            ]
        with self._records.transaction():
            if problems := check_sources(self._facts, reply.sources):
                reply = PillarReply(problems=problems)
            self._approvals.record(minion, request, baseline, reply)
            if is_usual:
                error = None if reply.pillar else pack(reply.problems)
                self._facts.set_fact(minion, PILLAR_ERROR, error)
                self._records.note_contact(minion, grains=grains)
        if reply.pillar is None:
            log.error("No pillar for %s: %s", minion, reply.detail or "; ".join(reply.problems))
            raise PillarError(reply.problems)
        return reply.pillar

    def _with_operators_choices(self, baseline: Baseline, request: FetchPillar) -> Baseline:
        """What the roster or the command line says needs no approval."""
        chosen = self._host.minion_opts | (self._job.kwargs if self._is_operators else {})
        named = [str(chosen[key]) for key in ("saltenv", "pillarenv") if key in chosen]
        approved = baseline.claim
        claim = Claim(
            pack(grains_of(approved) | self._host.grains),
            request.saltenv if request.saltenv in named else approved.saltenv,
            request.pillarenv if request.pillarenv in named else approved.pillarenv,
        )
        return Baseline(claim)

    def _render(self, task: PillarTask) -> PillarReply:
        usual = signal.signal(signal.SIGALRM, _give_up)
        try:
            return render(self._config, task, grace=0)
        except _TooSlow:
            limit = self._config.pillar_timeout
            return PillarReply(problems=[f"Pillar took longer than pillar_timeout, {limit:g} s"])
        finally:
            signal.signal(signal.SIGALRM, usual)


def _give_up(*_: object) -> NoReturn:
    raise _TooSlow
