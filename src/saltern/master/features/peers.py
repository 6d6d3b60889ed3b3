"""Peer publishing: what `peer` and `peer_run` let a minion run. Without a rule, nothing."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from saltern.errors import ArgumentError, CommandError, NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.fleet.directory import Selection
from saltern.master.fleet.keyring import id_matches
from saltern.master.fleet.minion_limits import Matcher, Quota, exact_type
from saltern.master.fleet.sessions import Session
from saltern.master.parts import Parts
from saltern.messages.codec import pack
from saltern.messages.jobs import OPEN_STATES, Job, Result, new_jid
from saltern.messages.operator import Publish, Published, Updates
from saltern.messages.peers import PeerPublish, PeerResults, PeerRun, peer_user
from saltern.targeting.acl import permits, permitted_minions
from saltern.targeting.expression import Facts

log = Log(__name__)

MAX_REQUEST_BYTES = 2**20
_RUNNERS_AT_ONCE = 8  # for all minions together


def install(parts: Parts) -> None:
    peers = Peers(parts)
    parts.from_nodes.add({PeerPublish: peers.publish, PeerRun: peers.run})


class Peers:
    def __init__(self, parts: Parts) -> None:
        self._core, self._publisher, self._runners = parts.core, parts.publisher, parts.runners
        self._matcher, self._quota = Matcher(parts.core), Quota(8, "peer requests")
        self._runner_seats = asyncio.Semaphore(_RUNNERS_AT_ONCE)
        self._complaints = Throttled(log)

    async def publish(self, session: Session, request: PeerPublish) -> PeerResults:
        config, job = self._core.config, _job_for(session.id, request)
        rules = _rules_for(session.id, config.peer)
        if not rules or job.function.startswith("publish."):
            raise self._refusal(session.id, job.function, "peer")
        job.target, job.target_type = request.target, exact_type(request.target_type)
        job.returners = request.returners
        allowed = permitted_minions(rules, job.function, job.args, job.kwargs, config.nodegroups)

        def authorize(minions: list[str]) -> None:
            for minion in minions:
                if not self._core.directory.satisfies(minion, allowed):
                    raise self._refusal(session.id, f"{job.function} on {minion}", "peer")

        with self._quota.taken(session.id):
            order, found = Publish(job, start_within=request.timeout), await self._match(job)
            stream = self._publisher.publish(order, authorize, found)
            async with contextlib.aclosing(stream):
                return PeerResults(await _gather(stream, request.timeout))

    async def run(self, session: Session, request: PeerRun) -> Any:
        job = _job_for(session.id, request)
        # A runner has no target, so a rule that names targets permits none.
        rules = [
            rule for rule in _rules_for(session.id, self._core.config.peer_run) if _plain(rule)
        ]
        if not permits(rules, job.function, job.args, job.kwargs, Facts("", {}, {}, {})):
            raise self._refusal(session.id, f"the runner {job.function}", "peer_run")
        job.jid, job.time_limit = new_jid(), request.timeout
        with self._quota.taken(session.id):
            async with self._runner_seats:
                log.info("Running %s as job %s for %s", job.function, job.jid, job.user)
                returned = await self._runners.run(job, always_record=True)
        if returned.raised:
            raise CommandError(str(returned.value).removeprefix("ERROR: "))
        return returned.value

    async def _match(self, job: Job) -> Selection:
        target, found = self._matcher.parse(job.target, job.target_type), Selection()
        async for part in self._matcher.slices(target):
            found.matched += part.matched
            found.undecided += part.undecided
        return found

    def _refusal(self, minion: str, what: str, setting: str) -> NotPermittedError:
        problem = f"The master's '{setting}' setting does not permit {minion} to run {what:.300}"
        self._complaints.warning(minion, "%s", problem)
        return NotPermittedError(problem)


async def _gather(stream: AsyncIterator[Published | Updates], timeout: float) -> list[Result]:
    """Follow a job until every target has had its last word, or the time is up."""
    latest: dict[str, Result] = {}
    waiting: set[str] = set()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(None) as limit:
            async for news in stream:
                if isinstance(news, Published):
                    limit.reschedule(asyncio.get_running_loop().time() + timeout)
                    latest = {minion: Result(news.jid, "sent", minion) for minion in news.minions}
                    waiting = set(latest)
                else:
                    latest |= {result.minion: result for result in news.results}
                    waiting -= {r.minion for r in news.results if r.state not in OPEN_STATES}
                if not waiting:
                    break
    return [result for result in latest.values() if result.state != "unmatched"]


def _job_for(minion: str, request: PeerPublish | PeerRun) -> Job:
    if len(pack(request)) > MAX_REQUEST_BYTES:
        raise ArgumentError(f"A peer request may take {MAX_REQUEST_BYTES} bytes at most")
    # Users' modules read who asked from `__pub_id` and its kin.
    kwargs = {key: value for key, value in request.kwargs.items() if not key.startswith("__")}
    return Job(request.function, request.args, kwargs, user=peer_user(minion))


def _rules_for(minion: str, setting: Mapping[str, list[Any]]) -> list[Any]:
    return [rule for who, rules in setting.items() if id_matches(minion, who) for rule in rules]


def _plain(rule: Any) -> bool:
    """Whether a rule is a function's pattern, with or without limits on its arguments."""
    return not isinstance(rule, Mapping) or all(
        isinstance(limits, Mapping) and limits.keys() <= {"args", "kwargs"}
        for value in rule.values()
        for limits in (value if isinstance(value, list) else [value])
    )
