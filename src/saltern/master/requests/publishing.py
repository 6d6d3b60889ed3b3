"""Local users' requests to publish a job, or to list the minions that a target matches."""

from collections.abc import AsyncGenerator

from saltern.daemon.requests import Handlers
from saltern.errors import NotPermittedError
from saltern.master.access.operators import Operator
from saltern.master.access.publisher_acl import PublisherAcl, denial
from saltern.master.jobs.publishing import Publisher
from saltern.messages.operator import CheckPublish, Publish, Published, Resolve, Resolved, Updates


class PublishRequests:
    def __init__(self, acl: PublisherAcl, publisher: Publisher) -> None:
        self._acl, self._publisher = acl, publisher

    def handlers(self) -> Handlers[Operator]:
        return {Publish: self._publish, CheckPublish: self._publish, Resolve: self._resolve}

    def _publish(
        self, operator: Operator, request: Publish
    ) -> AsyncGenerator[Published | Updates, None]:
        job = request.job
        # The owner may say on whose behalf it acts: sudo, a reactor, a schedule.
        job.user = (operator.is_owner and job.user) or operator.name
        self._acl.check_blacklist(operator.name, job)
        if operator.is_owner:
            return self._publisher.publish(request)
        rules = self._acl.rules_for(operator)
        job.schedule, job.allow_stale_pillar = "", False
        job.secrets = []  # or the user could keep any argument out of the record
        if job.returners:  # they are code that runs on the minion, and no rule can name them
            raise denial(operator.name, "may not choose returners")
        self._refuse_pillar_target(job.target, job.target_type)
        return self._publisher.publish(request, self._acl.permissions(operator.name, rules))

    async def _resolve(self, operator: Operator, request: Resolve) -> Resolved:
        if operator.is_owner:
            return await self._publisher.resolve(request)
        permissions = self._acl.permissions(operator.name, self._acl.rules_for(operator))
        self._refuse_pillar_target(request.target, request.target_type)
        return await self._publisher.resolve(request, permissions)

    def _refuse_pillar_target(self, target: str | list[str], target_type: str) -> None:
        if "pillar" in self._publisher.parse(target, target_type).uses:
            raise NotPermittedError(
                "Only root and the master's own user may target by pillar, since matches reveal it"
            )
