"""The environment of this job, which the commands that it runs inherit."""

import os
from collections.abc import Iterable
from typing import Any

from saltern.errors import ArgumentError, LinkError
from saltern.logs import Log
from saltern.registry import Context, execution
from saltern.registry.types import Texts

log = Log(__name__)

Values = dict[str, str | None]  # None unsets


@execution("environ.get", effect="reads", on="minion")
def get(ctx: Context, key: str, default: Any = "") -> Any:
    """Return a variable's value.

    Example: salt '*' environ.get LANG default=C
    """
    return os.environ.get(key, default)


@execution("environ.has_value", effect="reads", on="minion")
def has_value(ctx: Context, key: str, value: str | None = None) -> bool:
    """Tell whether a variable is set, and to `value` if that is given.

    Example: salt '*' environ.has_value http_proxy
    """
    return key in os.environ and value in (None, os.environ[key])


@execution("environ.item", effect="reads", on="minion")
def item(ctx: Context, keys: Texts, default: Any = "") -> dict[str, Any]:
    """Return one variable, or a list of them, as a mapping.

    Example: salt '*' environ.item '[HOME, PATH]'
    """
    return {name: os.environ.get(name, default) for name in keys}


@execution("environ.items", effect="reads")
def items(ctx: Context) -> dict[str, str]:
    """Return every variable.

    Example: salt '*' environ.items
    """
    return dict(os.environ)


@execution("environ.setval", effect="writes")
def setval(
    ctx: Context, key: str, val: Any, false_unsets: bool = False, permanent: Any = False
) -> str | None:
    """Set one variable for the rest of this job, and return its value. See environ.setenv.

    Example: salt '*' environ.setval LANG C.UTF-8
    """
    return setenv(ctx, {key: val}, false_unsets)[key]


@execution("environ.setenv", effect="writes")
def setenv(
    ctx: Context,
    environ: Any,
    false_unsets: bool = False,
    clear_all: bool = False,
    update_minion: bool = False,
    permanent: Any = False,
) -> Values:
    """Set variables for the rest of this job, and return their values.

    environ: a mapping of names to text. False empties a variable.
    false_unsets: False removes it instead.
    clear_all: treat every other variable as False.
    update_minion: set them for the minion's later jobs too, until it restarts.
    permanent: means nothing outside Windows.

    Example: salt '*' environ.setenv '{"http_proxy": "http://cache:3128"}' update_minion=True
    """
    values = wanted_values(environ, false_unsets, os.environ if clear_all else ())
    if update_minion:
        _tell_minion(ctx, values)
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    return values


def _tell_minion(ctx: Context, values: Values) -> None:
    from saltern.messages.local import SetEnvironment

    try:
        ctx.node.ask(SetEnvironment(values))
    except LinkError:  # as under `salt-call --local`, where the same tree must still apply
        log.warning("update_minion has no effect: no running minion can be reached")


def wanted_values(environ: Any, false_unsets: bool, to_clear: Iterable[str]) -> Values:
    if not isinstance(environ, dict):
        raise ArgumentError("'environ' must be a mapping of names to values")
    cleared = None if false_unsets else ""
    values: Values = dict.fromkeys(to_clear, cleared)
    for name, value in environ.items():
        if not isinstance(name, str) or not name or "=" in name or "\0" in name:
            raise ArgumentError(f"{name!r} cannot be the name of an environment variable")
        if value is not False and (not isinstance(value, str) or "\0" in value):
            raise ArgumentError(f"The value of {name} must be text or False; quote a number")
        values[name] = cleared if value is False else value
    return values
