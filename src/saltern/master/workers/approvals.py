"""The master's record of which grains may choose each minion's secrets.

A worker compares a claim with the approved one (see `claims`). A claim that adds no secret becomes
the approved one, so each small step is measured against the one before.
"""

import contextlib
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from saltern.errors import StoreError
from saltern.master.bus import Bus
from saltern.master.fleet.grants import (
    add_grant,
    device_grants,
    grains_of,
    grants_of,
    is_operators,
    load_approved,
    save_approved,
    use_grants,
)
from saltern.master.workers.claims import claim_of, differences
from saltern.master.workers.messages import Baseline, PillarReply
from saltern.messages.approval import APPROVED, UNAPPROVED, Approved, Claim, Unapproved
from saltern.messages.codec import pack, unpack
from saltern.messages.health import THE_MASTER
from saltern.messages.hierarchy import Member
from saltern.messages.jobs import Result
from saltern.messages.link import FetchPillar
from saltern.store.jobs import JobRecord
from saltern.store.master import MasterStore
from saltern.store.minions import MinionStore

MAX_ENVIRONMENTS = 16
_KEEP_REFUSAL = 3600  # seconds for which success in another environment leaves it to be approved


class Approvals:
    def __init__(self, store: MasterStore, bus: Bus, is_known: Callable[[str], bool]) -> None:
        self._is_known = is_known
        self._store, self._facts, self._bus = store, store.minions, bus
        # By minion: the hash of an approved claim, and the digest of the secrets that it gave.
        # They are not stored, since a weak password could be guessed from its digest.
        self._digests: dict[str, tuple[int, bytes]] = {}

    def approve_stored_grains(self, members: Iterable[Member]) -> None:
        """Once for a store: the grains from before there was approval count as approved."""
        if self._facts.fact(THE_MASTER, APPROVED) is None:
            for member in members:
                if member.grains and not member.syndic:
                    save_approved(self._facts, member.id, Approved([Claim(member.grains)]))
            self._facts.set_fact(THE_MASTER, APPROVED, pack(Approved()))

    def note_job(self, record: JobRecord, result: Result) -> None:
        """An operator's `grains.*` job approves the values that it names."""
        if result.state not in ("sent", "queued") or not self._is_known(result.minion):
            return
        if is_operators(record) and (grants := list(grants_of(record.job))):
            approved = load_approved(self._facts, result.minion)
            for grant in grants:
                add_grant(approved, grant)
            save_approved(self._facts, result.minion, approved)

    def baseline(self, minion: str, request: FetchPillar) -> Baseline | None:
        """What to compare a request with. None for a minion that has never had pillar."""
        approved, claim = load_approved(self._facts, minion), claim_of(request)
        if not approved.claims:
            return None
        before = replace(approved)
        if approved.grants:
            use_grants(approved, claim)
        if request.is_usual and not approved.knows_usual_environment:
            first = replace(claim, grains=approved.claims[0].grains)
            approved.claims = [first, *_for_others(approved.claims[1:], claim)]
            approved.knows_usual_environment = True
        if approved != before:
            with contextlib.suppress(StoreError):  # the next request does the same
                save_approved(self._facts, minion, approved)
        stored = nearest_claim(approved, claim)
        allowed = self._with_jobs_environment(minion, stored, claim)
        known, digest = self._digests.get(minion, (0, b""))
        return Baseline(allowed, digest if known == hash(allowed) else b"")

    def _with_jobs_environment(self, minion: str, approved: Claim, claim: Claim) -> Claim:
        """While an operator's job is open, the environment that it names is approved."""
        if approved.environment == claim.environment:
            return approved
        jobs = self._store.jobs
        records = filter(None, (jobs.job(target.jid) for target in jobs.open_targets(minion)))
        named = [
            str(value)
            for record in filter(is_operators, records)
            for key, value in record.job.kwargs.items()
            if key in ("saltenv", "pillarenv")
        ]
        return Claim(
            approved.grains,
            claim.saltenv if claim.saltenv in named else approved.saltenv,
            claim.pillarenv if claim.pillarenv in named else approved.pillarenv,
        )

    def has_baseline(self, minion: str) -> bool:
        return bool(load_approved(self._facts, minion).claims)

    def record(
        self, minion: str, request: FetchPillar, baseline: Baseline | None, reply: PillarReply
    ) -> None:
        claim = claim_of(request)
        with contextlib.suppress(StoreError):  # then the same claim is judged again next time
            if reply.unapproved:
                refusal = Unapproved(reply.problems[0], time.time(), reply.unapproved, claim)
                self._refuse(minion, replace(refusal, is_usual=request.is_usual))
            elif reply.pillar and not baseline:
                approved = load_approved(self._facts, minion)
                approved.claims, approved.knows_usual_environment = [claim], request.is_usual
                approved.grants = device_grants(claim) + approved.grants
                save_approved(self._facts, minion, approved)
            elif reply.pillar and baseline and not request.override:  # which can cover a secret
                self._advance(minion, request, baseline.claim, reply)
                self._clear_refusal(minion, claim)

    def _advance(self, minion: str, request: FetchPillar, old: Claim, reply: PillarReply) -> None:
        claim = claim_of(request)
        if claim.environment != old.environment and not request.is_usual:
            return
        if reply.has_new_claim:
            approved = load_approved(self._facts, minion)
            if old not in approved.claims:
                return  # it was a job's, or an operator has changed it meanwhile
            claims = [claim if each == old else each for each in approved.claims]
            approved.claims, approved.vouched = claims, approved.vouched_claim.grains
            save_approved(self._facts, minion, approved)
        self._digests[minion] = hash(claim if reply.has_new_claim else old), reply.secrets_digest

    def _refuse(self, minion: str, refusal: Unapproved) -> None:
        last = load_refusal(self._facts, minion)
        self._facts.set_fact(minion, UNAPPROVED, pack(refusal))
        if not last or last.is_approved or last.problem != refusal.problem:
            self._announce(minion, refusal.problem)

    def _clear_refusal(self, minion: str, good: Claim) -> None:
        if (last := load_refusal(self._facts, minion)) and last.claim:
            is_over = last.is_approved or time.time() - last.since > _KEEP_REFUSAL
            if is_over or last.claim.environment == good.environment:
                self._facts.set_fact(minion, UNAPPROVED, None)
                self._announce(minion, "")

    def _announce(self, minion: str, problem: str) -> None:
        self._bus.fire(f"salt/pillar/{minion}/approval", {"id": minion, "problem": problem})


def approve_claim(facts: MinionStore, minion: str, refusal: Unapproved) -> None:
    assert refusal.claim, "only the minion's own master has the claim"
    approved, claim = load_approved(facts, minion), refusal.claim
    if approved.claims:  # the operator was shown these changes, and none from before
        shown, new = differences(nearest_claim(approved, claim), claim), grains_of(claim)
        kept = {k: v for k, v in grains_of(approved.vouched_claim).items() if k not in shown}
        approved.vouched = pack(kept | {name: new[name] for name in shown if name in new})
    usual, others = approved.claims[:1], _for_others(approved.claims[1:], claim)
    if refusal.is_usual or not _for_others(usual, claim):
        approved.claims = [claim, *others]
    else:
        approved.claims = [*usual, claim, *others][:MAX_ENVIRONMENTS]
    save_approved(facts, minion, approved)
    facts.set_fact(minion, UNAPPROVED, pack(replace(refusal, is_approved=True)))


def load_refusal(facts: MinionStore, minion: str) -> Unapproved | None:
    stored = facts.fact(minion, UNAPPROVED)
    return unpack(stored, Unapproved) if stored else None


def nearest_claim(approved: Approved, claim: Claim) -> Claim:
    same = (each for each in approved.claims if each.environment == claim.environment)
    return next(same, approved.claims[0])


def _for_others(claims: list[Claim], claim: Claim) -> list[Claim]:
    """Those that are for another environment than `claim`."""
    return [each for each in claims if each.environment != claim.environment]
