"""Salt's permission lists: `publisher_acl`, `peer` and `external_auth`.

A list holds function patterns, `{function: {args: [...], kwargs: {...}}}` and
`{target: [those two]}`. A rule that cannot be understood permits nothing, and one that
takes too long to match raises TimeLimitError.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from saltern.dialect.patterns import cached_pattern
from saltern.dialect.values import as_list
from saltern.errors import TargetError
from saltern.logs import Log, Throttled
from saltern.targeting.expression import Minion, Nodegroups, Target, parse_target

_warn = Throttled(Log(__name__))

# `test.*` is the usual harmless grant, yet these run any function, or give settings and grains.
_ONLY_BY_NAME = ("test.cross_test", "test.try", "test.attr_call", "test.get_opts", "test.opts_pkg")


def permits(
    rules: Sequence[Any],
    function: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    minion: Minion,
    nodegroups: Nodegroups | None = None,
) -> bool:
    """Whether `rules` allow this call on this minion."""
    return permitted_minions(rules, function, args, kwargs, nodegroups)(minion)


def permitted_minions(
    rules: Sequence[Any],
    function: str,
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    nodegroups: Nodegroups | None = None,
) -> Callable[[Minion], bool]:
    """As `permits`, but read the rules once and return a test for any number of minions."""
    if allows(rules, function, args, kwargs):
        return lambda minion: True
    targets: list[Target] = []
    for tgt, inner in targeted_rules(rules):
        if allows(inner, function, args, kwargs):
            try:
                targets.append(parse_target(tgt, "compound", nodegroups))
            except TargetError as error:
                _warn.warning(tgt, "The permission for '%s' is ignored: %s", tgt, error)
    return lambda minion: any(target.matches(minion) for target in targets)


def allows(rules: Any, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Whether a rule that names no target allows this call."""
    return any(_allows(rule, function, args, kwargs) for rule in as_list(rules))


def targeted_rules(rules: Sequence[Any]) -> list[tuple[str, Sequence[Any]]]:
    """Each target that `rules` name, with what they allow there. `@runner` names no minions."""
    return [
        (tgt, as_list(inner))
        for rule in as_list(rules)
        if isinstance(rule, Mapping)
        for tgt, inner in rule.items()
        if not _is_limits(inner) and not str(tgt).startswith("@")
    ]


def _allows(rule: Any, function: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    if isinstance(rule, str):
        return _covers(rule, function)
    return isinstance(rule, Mapping) and any(
        _is_limits(limits)
        and _covers(pattern, function)
        and any(_within(each, args, kwargs) for each in as_list(limits))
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


def _within(limits: Mapping[str, Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> bool:
    """Each limited argument must be given and fit. A limit of None takes any value."""
    positional, named = limits.get("args", []), limits.get("kwargs", {})
    if not isinstance(positional, list) or not isinstance(named, Mapping):
        return False
    if len(args) < len(positional) or not named.keys() <= kwargs.keys():
        return False
    pairs = [*zip(positional, args, strict=False), *((named[key], kwargs[key]) for key in named)]
    return all(pattern is None or _fits(pattern, value) for pattern, value in pairs)


def _fits(pattern: Any, value: Any) -> bool:
    # The whole text: a rule for `nginx` must not admit `nginx; reboot`.
    try:
        return cached_pattern(str(pattern)).fullmatch(str(value))
    except re.error as error:
        _warn.warning(str(pattern), "The permission '%s' is ignored: %s", pattern, error)
        return False
