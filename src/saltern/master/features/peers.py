"""Peer publishing: what `peer` and `peer_run` let a minion run. Without a rule, nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from saltern.client.jobs import refuse_history
from saltern.config import MasterConfig
from saltern.dialect.patterns import id_matches
from saltern.errors import ArgumentError, CommandError, NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.features.certificate_names import SIGNERS, free_names
from saltern.master.fleet.directory import Directory, Selection
from saltern.master.fleet.fairness import FairSlots
from saltern.master.fleet.matching import Matcher
from saltern.master.fleet.minion_limits import Quota, exact_type
from saltern.master.fleet.permissions import Permissions
from saltern.master.fleet.sessions import Session
from saltern.master.jobs.publishing import Publisher
from saltern.master.workers.runner_pool import RunnerPool
from saltern.messages.codec import pack
from saltern.messages.jobs import OPEN_STATES, Job, Result, new_jid
from saltern.messages.operator import Publish, Published, Updates
from saltern.messages.peers import FREE_NAMES, PeerPublish, PeerResults, PeerRun, peer_user
from saltern.targeting.acl import allows

log = Log(__name__)

MAX_REQUEST_BYTES = 2**20
_RUNNERS_AT_ONCE = 8  # for all minions together
_RESERVED_RUNNERS = 16  # more, for minions that have none running


class Peers:
    def __init__(
        self, config: MasterConfig, directory: Directory, publisher: Publisher, runners: RunnerPool
    ) -> None:
        self._config, self._directory = config, directory
        self._publisher, self._runners = publisher, runners
        self._matcher = Matcher(directory, config.nodegroups)
        self._quota = Quota(8, "peer requests")
        self._runner_slots = FairSlots(_RUNNERS_AT_ONCE, reserve=_RESERVED_RUNNERS)
        self._throttled_log = Throttled(log)

    async def publish(self, session: Session, request: PeerPublish) -> PeerResults:
        config, job = self._config, _job_for(session.id, request)
        rules = _rules_for(session.id, config.peer)
        if not rules or job.function.startswith("publish."):
            raise self._refusal(session.id, job.function, "peer")
        job.target, job.target_type = request.target, exact_type(request.target_type)
        job.returners = request.returners

        def refusal(job: Job) -> NotPermittedError:
            return self._refusal(session.id, f"{job.function} on {job.target}", "peer")

        permissions = Permissions(rules, self._directory, config.nodegroups, refusal)
        with self._quota.taken(session.id):
            publish = Publish(job, start_within=request.timeout)
            found = await self._match(publish, permissions)
            if job.function in SIGNERS:
                job.metadata = {FREE_NAMES: free_names(job, session.id, self._directory)}
            stream = self._publisher.publish(publish, found=found)
            async with contextlib.aclosing(stream):
                return PeerResults(await _gather(stream, request.timeout))

    async def run(self, session: Session, request: PeerRun) -> Any:
        job = _job_for(session.id, request)
        # A runner has no target, so a rule that names targets permits none.
        if not allows(_rules_for(session.id, self._config.peer_run), job):
            raise self._refusal(session.id, f"the runner {job.function}", "peer_run")
        job.jid, job.time_limit = new_jid(), request.timeout
        with self._quota.taken(session.id):
            async with self._runner_slots.taken(session.id):
                log.info("Running %s as job %s for %s", job.function, job.jid, job.user)
                returned = await self._runners.run(job, always_record=True)
        if returned.raised:
            raise CommandError(str(returned.value).removeprefix("ERROR: "))
        refuse_history(returned)
        return returned.value

    async def _match(self, request: Publish, permissions: Permissions) -> Selection:
        target = self._matcher.parse(request.job.target, request.job.target_type)
        found = await self._matcher.select(target, permissions.candidates(target))
        permissions.check(request, target, found.matched + found.undecided)
        return Selection(found.matched, found.undecided)

    def _refusal(self, minion: str, what: str, setting: str) -> NotPermittedError:
        problem = f"The master's '{setting}' setting does not permit {minion} to run {what:.300}"
        self._throttled_log.warning(minion, "%s", problem)
        return NotPermittedError(problem)


async def _gather(stream: AsyncIterator[Published | Updates], timeout: float) -> list[Result]:
    """Follow a job until it has ended on every target, or the time is up."""
    latest: dict[str, Result] = {}
    waiting: set[str] = set()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:
            async for update in stream:
                if isinstance(update, Published):
                    limit.reschedule(asyncio.get_running_loop().time() + timeout)
                    latest = {
                        minion: Result(update.jid, "sent", minion) for minion in update.minions
                    }
                    waiting = set(latest)
                else:
                    latest |= {result.minion: result for result in update.results}
                    waiting -= {r.minion for r in update.results if r.state not in OPEN_STATES}
                if not waiting:
                    break
    return [result for result in latest.values() if result.state != "unmatched"]


def _job_for(minion: str, request: PeerPublish | PeerRun) -> Job:
    if len(pack(request)) > MAX_REQUEST_BYTES:
        raise ArgumentError(f"A peer request may take {MAX_REQUEST_BYTES} bytes at most")
    # Users' modules trust `__pub_id` and the like to say who asked, so a minion may not set them.
    kwargs = {key: value for key, value in request.kwargs.items() if not key.startswith("__")}
    return Job(
        request.function, request.args, kwargs, user=peer_user(minion), secrets=request.secrets
    )


def _rules_for(minion: str, setting: Mapping[str, list[Any]]) -> list[Any]:
    return [rule for who, rules in setting.items() if id_matches(minion, who) for rule in rules]
