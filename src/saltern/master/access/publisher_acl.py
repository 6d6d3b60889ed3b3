"""The settings `publisher_acl` and `publisher_acl_blacklist`: which users may run which jobs."""

from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.patterns import id_matches
from saltern.errors import NotPermittedError
from saltern.logs import Log, Throttled
from saltern.master.access.operators import Operator
from saltern.master.fleet.directory import Directory
from saltern.master.fleet.permissions import Permissions
from saltern.messages.jobs import Job

_throttled_log = Throttled(Log(__name__))


class PublisherAcl:
    """Each check raises NotPermittedError if it fails."""

    def __init__(self, config: MasterConfig, directory: Directory) -> None:
        self._config, self._directory = config, directory

    def rules_for(self, operator: Operator) -> list[Any]:
        acl = self._config.publisher_acl
        rules = [
            rule for who, listed in acl.items() if operator.is_named_by(who) for rule in listed
        ]
        if not rules:
            raise denial(operator.name, "is not in publisher_acl")
        return rules

    def permissions(self, user: str, rules: list[Any]) -> Permissions:
        def refusal(job: Job) -> NotPermittedError:
            return denial(user, f"may not run {job.function} on all of those minions")

        return Permissions(rules, self._directory, self._config.nodegroups, refusal)

    def check_blacklist(self, user: str, job: Job) -> None:
        blacklist = self._config.publisher_acl_blacklist
        names = {job.user, job.user.removeprefix("sudo_")}
        if any(id_matches(name, who) for who in blacklist.get("users", ()) for name in names):
            raise denial(user, "is in publisher_acl_blacklist")
        if any(id_matches(job.function, function) for function in blacklist.get("modules", ())):
            raise denial(user, f"may not run {job.function} (publisher_acl_blacklist)")


def denial(user: str, why: str) -> NotPermittedError:
    """Log a refusal, and give the error to raise."""
    _throttled_log.warning((user, why), "The user %s %s", user, why)
    return NotPermittedError(f"Authorization error: the user {user} {why}")
