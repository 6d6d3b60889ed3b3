"""git.config_set and git.config_unset."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.host.logins import hide_logins
from saltern.host.readiness import NotReadyError
from saltern.modules.git.config import read_values
from saltern.ops import Answer, Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.states._readiness import once_ready
from saltern.states.git.repository import expecting


@state("git.config_set")
def config_set(
    ctx: ReadContext,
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
        settings = _Settings(ctx, repo, global_, user)
        old, seen = settings.ask("git.config_get", key=name, all=True)
        if old == wanted:
            return Plan(comment=f"{key} is already set to {shown}")
        change = {"old": old and _hidden(old), "new": _hidden(wanted)}
        verb = "set to" if old else "added as"
        values = {"value": wanted[0]} if multivar is None else {"multivar": wanted}
        step = Step(
            op=settings.call("git.config_set", key=name, **values),
            expect=seen,
            predicted=Change(f"{key} would be {verb} {shown}", change),
            done=Change(f"{key} was {verb} {shown}", {hide_logins(name): change}),
        )
        return Plan([step])

    return once_ready(plan, f"{key} would be set to {shown}")


@state("git.config_unset")
def config_unset(
    ctx: ReadContext,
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
    narrowed = {"value_regex": value_regex} if value_regex else {}

    def plan() -> Plan:
        settings = _Settings(ctx, repo, global_, user)
        pattern = f"^({name.lstrip('^').rstrip('$')})$"
        found, seen = settings.ask("git.config_get_regexp", key=pattern, **narrowed)
        if not found:
            return Plan(comment="No matching keys are set")
        changes = {hide_logins(key): _hidden(values) for key, values in found.items()}
        if not all_ and (several := [key for key, values in changes.items() if len(values) > 1]):
            raise StateError(f"Set 'all' to True to remove several values of {', '.join(several)}")
        calls = (settings.call("git.config_unset", key=key, all=True, **narrowed) for key in found)
        report = Step(
            predicted=Change(f"{len(found)} key(s) would have value(s) unset", changes),
            done=Change("Value(s) successfully unset", changes),
        )
        return Plan(expecting(seen, [*(Step(op=call) for call in calls), report]))

    return once_ready(plan, "Any matching keys would be unset")


class _Settings:
    """The `git.config_*` functions, for a repository or a user."""

    def __init__(
        self, ctx: ReadContext, repo: str | None, is_global: bool, user: str | None
    ) -> None:
        if not is_global and not repo:
            raise ArgumentError("Give a repository, or set 'global' to True")
        if repo and not is_global and not ctx.host.is_folder(ctx.host.expand_user(repo)):
            raise NotReadyError(f"The repository {repo} does not exist")
        given = {"cwd": repo, "user": user, "global": is_global}
        self._ctx, self._where = ctx, {key: value for key, value in given.items() if value}

    def call(self, function: str, **secrets: Any) -> Call:
        """A URL with a login may be a setting's value, or a part of its name."""
        return Call.of(function, **self._where).with_secrets(self._ctx.contents, **secrets)

    def ask(self, function: str, **secrets: Any) -> tuple[Any, Answer]:
        found = self._ctx.call(function, **self._where, **secrets)
        return found, self.call(function, **secrets).answering(found)


def _hidden(values: list[str]) -> list[str]:
    return [hide_logins(value) for value in values]
