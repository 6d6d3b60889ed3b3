"""Which minions a caller's rules let it reach.

No answer may depend on a minion that the rules do not name, or the caller could find out its id
one guess at a time. So a target is matched only among the named minions, and an id that is not
among them is judged by its text, whether or not it exists.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from saltern.dialect.cpu_limit import filter_within_limit
from saltern.errors import NotPermittedError
from saltern.master.fleet.directory import Directory
from saltern.messages.jobs import Job
from saltern.messages.operator import Publish
from saltern.targeting.acl import EVERY_MINION, named_targets, permitted_targets
from saltern.targeting.expression import Facts, Nodegroups
from saltern.targeting.terms import Target

_WHOLE_FLEET = ("*", ".*")


class Permissions:
    def __init__(
        self,
        rules: list[Any],
        directory: Directory,
        nodegroups: Nodegroups,
        refusal: Callable[[Job], NotPermittedError],
    ) -> None:
        self._rules, self._directory = rules, directory
        self._nodegroups, self._refusal = nodegroups, refusal
        self._named = named_targets(rules, nodegroups)

    def candidates(self, target: Target, only: list[str] | None = None) -> list[str] | None:
        """The minions among which to match the target; None for all."""
        if EVERY_MINION in self._named:
            return only
        ids = target.ids if only is None else only
        return self._within(self._named, self._directory.names() if ids is None else ids)

    def named_by_id(self, ids: Iterable[str]) -> list[str]:
        """Those of these ids that the rules would name, if there were such minions."""
        return _fitting_by_id(self._named, ids)

    def check(self, request: Publish, target: Target, minions: list[str]) -> None:
        """Raise NotPermittedError unless the job may go to the candidates that matched."""
        job = request.job
        permitted = permitted_targets(self._rules, job, self._nodegroups)
        if EVERY_MINION in permitted:
            return
        written = set(target.ids or ()) if request.only is None else set()
        if not (minions or written or target.uses):
            written = {str(job.target)}  # under a rule for `web*`, `web9*` just matches nothing
        absent = sorted(written - set(minions))
        # That there are other minions tells no id, and running on a part of `*` would mislead.
        if job.target in _WHOLE_FLEET and request.only is None:
            minions = [name for name in self._directory.names() if self._directory.routes(name)]
        if (
            self._within(permitted, minions) != minions
            or _fitting_by_id(permitted, absent) != absent
        ):
            raise self._refusal(job)

    def _within(self, targets: list[Target], names: Iterable[str]) -> list[str]:
        def is_within(name: str) -> bool:
            return any(self._directory.satisfies(name, target.matches) for target in targets)

        return filter_within_limit("A permission", is_within, names)


def _fitting_by_id(targets: list[Target], ids: Iterable[str]) -> list[str]:
    return filter_within_limit("A permission", partial(_fits_by_id, targets), ids)


def _fits_by_id(targets: list[Target], name: str) -> bool:
    return any(not target.uses and target.matches(Facts(name, {}, {}, {})) for target in targets)
