"""What one user of `external_auth` may run, and so may see."""

from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

from saltern.messages.access import VIEWS
from saltern.messages.automation import is_wheel
from saltern.messages.jobs import Job
from saltern.targeting.acl import allows, names_functions, targeted_rules

_EVERYTHING = ".*"


class Scope:
    """`matches(target, minion)` judges the targets that the rules name."""

    def __init__(self, rules: list[Any], matches: Callable[[str, str], bool]) -> None:
        self.rules, self.matches = rules, matches
        self.targeted = [each for each in targeted_rules(rules) if any(each[1])]
        self._minions_for_function = cache(lambda function: self.minions_for(Job(function)))
        self._names_functions = any(map(names_functions, rules))
        # Any runner means `salt.cmd`, which is root on the master: nothing can be kept from it.
        self.sees_all = "@runner" in rules or "@runners" in rules
        unlimited = [rules, *(inner for target, inner in self.targeted if target == "*")]
        self.has_every_minion = self.sees_all or any(_EVERYTHING in each for each in unlimited)

    def minions_for(self, job: Job) -> Callable[[str], bool]:
        """A test for the minions on which this user may make this call."""
        if allows(self.rules, job):
            return lambda minion: True
        targets = [target for target, inner in self.targeted if allows(inner, job)]
        return lambda minion: any(self.matches(target, minion) for target in targets)

    def may_run_on_master(self, job: Job) -> bool:
        """`@runner`, `@wheel` and `@MODULE`, each alone or with a list of functions."""
        if job.function == "fleet.diff" and job.kwargs.get("live") and not self.has_every_minion:
            return False  # the proposal's templates would run as root on the hosts
        if job.function == "rollout.start":
            # A proposal can name any folder of the master's, which the hosts could then read.
            has_proposal = job.kwargs.get("states") or job.kwargs.get("pillar")
            if not (self.sees_all if has_proposal else self.has_every_minion):
                return False
        kind = "wheel" if is_wheel(job.function) else "runner"
        module, _, short_name = job.function.partition(".")
        names = {f"@{module}": short_name, f"@{kind}": job.function, f"@{kind}s": job.function}
        if module in ("file_roots", "pillar_roots") and not self.sees_all:
            names = {f"@{module}": short_name}  # they give every secret, and root on the master
        return any(name in self.rules for name in names) or any(
            allows(inner, Job(names[name], job.args, job.kwargs, returners=job.returners))
            for rule in self.rules
            if isinstance(rule, Mapping)
            for name, inner in rule.items()
            if name in names
        )

    def has(self, grant: str) -> bool:
        """`@hook` or `@metrics`, which concern the whole fleet."""
        return self.has_every_minion or grant in self.rules

    def sees_minion(self, minion: str) -> bool:
        if self.sees_all or self._names_functions:
            return True
        return any(self.matches(target, minion) for target, _ in self.targeted)

    def sees_all_of(self, minion: str) -> bool:
        return self.has_every_minion or any(
            _EVERYTHING in inner and self.matches(target, minion) for target, inner in self.targeted
        )

    def sees_result(self, function: str, minion: str) -> bool:
        return self.sees_all or self._minions_for_function(function)(minion)

    def seen_targets(self, job: Job, targets: Iterable[str]) -> list[str]:
        """Those of a stored job's targets whose part in it this user may see."""
        if self.sees_all:
            return list(targets)
        kind, _, function = job.function.partition(".")
        if kind not in ("runner", "wheel"):
            return list(filter(self.minions_for(job), targets))
        # A view that ran for somebody else was not cut down for this user.
        may = function not in VIEWS and self.may_run_on_master(Job(function, job.args, job.kwargs))
        return list(targets) if may else []
