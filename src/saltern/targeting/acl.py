"""Salt's permission lists: `publisher_acl`, `peer` and `external_auth`.

A list holds function patterns, `{function: {args: [...], kwargs: {...}}}` and
`{target: [those two]}`. A rule that cannot be understood permits nothing, and one that
takes too long to match raises TimeLimitError.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.dialect.arguments import split_keyword
from saltern.dialect.patterns import cached_pattern
from saltern.dialect.values import as_list
from saltern.errors import TargetError
from saltern.logs import Log, Throttled
from saltern.messages.jobs import Job
from saltern.targeting.expression import Nodegroups, Target, parse_target

_warn = Throttled(Log(__name__))

EVERY_MINION = Target(lambda minion: True)

# `test.*` is the usual harmless grant, yet these run any function, or give settings and grains.
_ONLY_BY_NAME = ("test.cross_test", "test.try", "test.attr_call", "test.get_opts", "test.opts_pkg")


def permitted_targets(
    rules: Sequence[Any], job: Job, nodegroups: Nodegroups | None
) -> list[Target]:
    """The targets on which `rules` allow this job."""
    if allows(rules, job):
        return [EVERY_MINION]
    return _parsed([tgt for tgt, inner in targeted_rules(rules) if allows(inner, job)], nodegroups)


def named_targets(rules: Sequence[Any], nodegroups: Nodegroups | None) -> list[Target]:
    """The targets on which `rules` allow anything at all."""
    if any(map(names_functions, rules)):
        return [EVERY_MINION]
    return _parsed([tgt for tgt, inner in targeted_rules(rules) if any(inner)], nodegroups)


def allows(rules: Any, job: Job) -> bool:
    """Whether a rule that names no target allows this job."""
    return any(_allows(rule, job) for rule in as_list(rules))


def names_functions(rule: Any) -> bool:
    """Whether a rule permits something on every minion."""
    if not isinstance(rule, Mapping):
        return isinstance(rule, str) and not rule.startswith("@")
    return any(
        inner and not str(key).startswith("@") and _is_limits(inner) for key, inner in rule.items()
    )


def targeted_rules(rules: Sequence[Any]) -> list[tuple[str, Sequence[Any]]]:
    """Each target that `rules` name, with what they allow there. `@runner` names no minions."""
    return [
        (tgt, as_list(inner))
        for rule in as_list(rules)
        if isinstance(rule, Mapping)
        for tgt, inner in rule.items()
        if not _is_limits(inner) and not str(tgt).startswith("@")
    ]


def _parsed(texts: list[str], nodegroups: Nodegroups | None) -> list[Target]:
    targets = []
    for text in texts:
        try:
            targets.append(parse_target(text, "compound", nodegroups))
        except TargetError as error:
            _warn.warning(text, "The permission for '%s' is ignored: %s", text, error)
    return targets


def _allows(rule: Any, job: Job) -> bool:
    if isinstance(rule, str):
        return _covers(rule, job.function)
    return isinstance(rule, Mapping) and any(
        _is_limits(limits)
        and _covers(pattern, job.function)
        and any(_within(each, job) for each in as_list(limits))
        for pattern, limits in rule.items()
    )


def _covers(pattern: Any, function: str) -> bool:
    if function in _ONLY_BY_NAME:
        return pattern in (".*", function, re.escape(function))
    return _fits(pattern, function)


def _is_limits(value: Any) -> bool:
    return value is not None and all(
        isinstance(each, Mapping) and each.keys() <= {"args", "kwargs"} for each in as_list(value)
    )


def _within(limits: Mapping[str, Any], job: Job) -> bool:
    """The job must have the listed arguments, and no others. A limit of None takes any value."""
    positional, named = limits.get("args", []), limits.get("kwargs", {})
    if not isinstance(positional, list) or not isinstance(named, Mapping):
        return False
    if len(job.args) != len(positional) or named.keys() != job.kwargs.keys():
        return False
    if job.returners or any(map(_holds_keywords, job.args)):
        return False
    pairs = [*zip(positional, job.args, strict=True), *((named[k], job.kwargs[k]) for k in named)]
    return all(pattern is None or _fits(pattern, value) for pattern, value in pairs)


def _holds_keywords(argument: Any) -> bool:
    """Whether a stock Salt minion would read this positional argument as keywords."""
    if isinstance(argument, str):
        return split_keyword(argument) is not None
    return isinstance(argument, Mapping) and "__kwarg__" in argument


def _fits(pattern: Any, value: Any) -> bool:
    # The whole text: a rule for `nginx` must not admit `nginx; reboot`.
    try:
        return cached_pattern(str(pattern)).fullmatch(str(value))
    except re.error as error:
        _warn.warning(str(pattern), "The permission '%s' is ignored: %s", pattern, error)
        return False
