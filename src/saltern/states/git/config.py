"""git.config_set and git.config_unset."""

import os
from typing import Any

from saltern.errors import StateError
from saltern.host.handover import NotReadyError, hide_logins
from saltern.modules.git.config import Settings, read_values
from saltern.modules.git.running import Options
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action


@state("git.config_set")
def config_set(
    ctx: Context,
    name: str,
    value: Any = None,
    multivar: Any = None,
    repo: str | None = None,
    user: str | None = None,
    global_: bool = False,
) -> Plan:
    """Keep a setting of `repo`, or with `global` of `user`, at one `value` or a list, `multivar`.

    Example:
        user.email:
          git.config_set:
            - value: ada@example.com
            - user: ada
            - global: True
    """
    wanted = read_values(value, multivar)
    key = hide_logins(f"{'Global key ' if global_ else ''}'{name}'")
    shown = f"'{_hidden(wanted)[0]}'" if multivar is None else _hidden(wanted)

    def plan() -> Plan:
        settings = _settings(ctx, repo, global_, user)
        old = settings.values(name)
        if old == wanted:
            return Plan(comment=f"{key} is already set to {shown}")
        change = {"old": old and _hidden(old), "new": _hidden(wanted)}
        verb = "set to" if old else "added as"
        predicted = Change(f"{key} would be {verb} {shown}", change)
        done = Change(f"{key} was {verb} {shown}", {hide_logins(name): change})
        return Plan([Action(predicted, done, lambda: settings.store(name, wanted))])

    return once_ready(plan, f"{key} would be set to {shown}")


@state("git.config_unset")
def config_unset(
    ctx: Context,
    name: str,
    value_regex: str | None = None,
    repo: str | None = None,
    user: str | None = None,
    global_: bool = False,
    all_: bool = False,
) -> Plan:
    """Remove the settings that the regular expression `name` matches whole.

    `value_regex` narrows that to some values. Removing several values of one setting needs `all`.

    Example:
        http.proxy:
          git.config_unset:
            - repo: /srv/app
    """

    def plan() -> Plan:
        settings = _settings(ctx, repo, global_, user)
        found = settings.matching(f"^({name.lstrip('^').rstrip('$')})$", value_regex)
        if not found:
            return Plan(comment="No matching keys are set")
        changes = {hide_logins(key): _hidden(values) for key, values in found.items()}
        if not all_ and (several := [key for key, values in changes.items() if len(values) > 1]):
            raise StateError(f"Set 'all' to True to remove several values of {', '.join(several)}")

        def unset() -> None:
            for key in found:
                settings.unset(key, value_regex, every=True)

        predicted = Change(f"{len(found)} key(s) would have value(s) unset", changes)
        return Plan([Action(predicted, Change("Value(s) successfully unset", changes), unset)])

    return once_ready(plan, "Any matching keys would be unset")


def _settings(ctx: Context, repo: str | None, is_global: bool, user: str | None) -> Settings:
    settings = Settings(ctx, repo, is_global, Options(user=user))
    if repo and not is_global and not os.path.isdir(os.path.expanduser(repo)):
        raise NotReadyError(f"The repository {repo} does not exist")
    return settings


def _hidden(values: list[str]) -> list[str]:
    return [hide_logins(value) for value in values]
