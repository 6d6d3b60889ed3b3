"""Git's settings: those of the repository in `cwd` or, with `global=True`, those of a user."""

from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.modules.git.running import Git, Options
from saltern.registry import Context, execution

_NO_SUCH_VALUE = 5  # also git's status if several values match


class Settings:
    def __init__(self, ctx: Context, repo: str | None, is_global: bool, options: Options) -> None:
        if not is_global and not repo:
            raise ArgumentError("Give a repository, or set 'global' to True")
        self._git = Git(ctx, "/" if is_global or not repo else repo, options)
        self._command = ("config", "--global" if is_global else "--local")

    def values(self, key: str) -> list[str] | None:
        every = self.matching(".", None)  # the same question for every key, so states share it
        return list(every.get(_as_listed(operand(key, "key")), ())) or None

    def matching(self, key_regex: str, value_regex: str | None) -> dict[str, list[str]]:
        patterns = [key_regex, *([value_regex] if value_regex else [])]
        listing = self._git.ask(*self._command, "--null", "--get-regexp", "--", *patterns) or ""
        found: dict[str, list[str]] = {}
        for entry in listing.split("\0")[:-1]:
            key, _, value = entry.partition("\n")
            found.setdefault(key, []).append(value)
        return found

    def store(self, key: str, values: list[str], add: bool = False) -> None:
        for index, value in enumerate(values):
            how = "--add" if add or index else "--replace-all"
            self._git(*self._command, how, "--", operand(key, "key"), value)

    def unset(self, key: str, value_regex: str | None, every: bool) -> None:
        words = ["--unset-all" if every else "--unset", "--", operand(key, "key")]
        finished = self._git.attempt([*self._command, *words, *filter(None, [value_regex])])
        if finished.retcode:
            missing = finished.retcode == _NO_SUCH_VALUE and not finished.stderr
            reason = "it has no such value" if missing else finished.stderr.strip()
            raise CommandError(f"Cannot unset '{key}': {reason}")


def _as_listed(key: str) -> str:
    """Case matters only in the middle part, as in `remote.Origin.url`."""
    parts = key.split(".")
    parts[0], parts[-1] = parts[0].lower(), parts[-1].lower()
    return ".".join(parts)


def read_values(value: Any, multivar: Any) -> list[str]:
    if (value is None) == (multivar is None) or multivar == []:
        raise ArgumentError("Give one of 'value' and 'multivar'")
    if multivar is None:
        return [str(value)]
    return list(map(str, multivar)) if isinstance(multivar, list) else str(multivar).split(",")


@execution("git.config_get", effect="reads")
def config_get(
    ctx: Context,
    key: str,
    cwd: str | None = None,
    *,
    options: Options,
    global_: bool = False,
    all_: bool = False,
) -> str | list[str] | None:
    """Give a setting's last value or, with `all`, every one; None if it has none.

    Example: salt '*' git.config_get user.email global=True user=deploy
    """
    values = Settings(ctx, cwd, global_, options).values(key)
    return values[-1] if values and not all_ else values


@execution("git.config_get_regexp", "git.config_get_regex", effect="reads")
def config_get_regexp(
    ctx: Context,
    key: str,
    value_regex: str | None = None,
    cwd: str | None = None,
    *,
    options: Options,
    global_: bool = False,
) -> dict[str, list[str]]:
    """Give the values of each setting whose name matches the regular expression `key`.

    Example: salt '*' git.config_get_regexp '^remote' cwd=/srv/app
    """
    return Settings(ctx, cwd, global_, options).matching(key, value_regex)


@execution("git.config_set", effect="writes")
def config_set(
    ctx: Context,
    key: str,
    value: Any = None,
    multivar: Any = None,
    cwd: str | None = None,
    *,
    options: Options,
    global_: bool = False,
    add: bool = False,
) -> list[str] | None:
    """Give a setting one `value` or a list, `multivar`; `add` keeps the old ones. Return them all.

    Example: salt '*' git.config_set user.name Deploy cwd=/srv/app
    """
    settings = Settings(ctx, cwd, global_, options)
    settings.store(key, read_values(value, multivar), add)
    return settings.values(key)


@execution("git.config_unset", effect="writes")
def config_unset(
    ctx: Context,
    key: str,
    value_regex: str | None = None,
    cwd: str | None = None,
    *,
    options: Options,
    global_: bool = False,
    all_: bool = False,
) -> bool:
    """Remove a setting's one value or, with `all`, every one that matches.

    Example: salt '*' git.config_unset http.proxy global=True
    """
    Settings(ctx, cwd, global_, options).unset(key, value_regex, all_)
    return True
