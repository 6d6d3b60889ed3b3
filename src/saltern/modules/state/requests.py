"""State runs that one person asks for, and another starts."""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError, LinkError
from saltern.host.files import remove_path, replace_file
from saltern.messages.codec import pack, unpack
from saltern.registry import Context, execution

_FORMAT = 1


@execution("state.request", effect="writes", on="minion", outputter="highstate")
def request(ctx: Context, mods: Any = None, name: str = "default", **kwargs: Any) -> Any:
    """Make a dry run of `state.apply`, and keep its arguments for `state.run_request`.

    Example: salt 'db*' state.request postgres.upgrade name=upgrade
    """
    path, kwargs = _path(ctx, name), kwargs | {"test": True}
    results = ctx.call_internal("state.apply", mods or (), **kwargs)
    kept = {"test_run": ctx.secrets.redact(results), "mods": mods, "kwargs": kwargs}
    secrets = ctx.secrets.within(kwargs)
    os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
    replace_file(path, pack({"format": _FORMAT, "request": kept, "secrets": secrets}), mode=0o600)
    return results


@execution("state.check_request", effect="reads", on="minion")
def check_request(ctx: Context, name: str | None = None) -> dict[str, Any]:
    """Give the waiting requests by name, or the one called `name`.

    Example: salt 'db*' state.check_request
    """
    if name is None:
        return {each: _read(ctx, each) for each in _names(ctx)}
    if name not in _names(ctx):
        raise CommandError(f"There is no request called '{name}'")
    return _read(ctx, name)


@execution("state.clear_request", effect="writes", on="minion")
def clear_request(ctx: Context, name: str | None = None) -> bool:
    """Drop one request without running it, or all of them.

    Example: salt 'db*' state.clear_request upgrade
    """
    return remove_path(_path(ctx, name)) if name else remove_path(_folder(ctx)) or True


@execution("state.run_request", effect="writes", on="minion", outputter="highstate")
def run_request(ctx: Context, name: str = "default", **kwargs: Any) -> Any:
    """Apply what was requested, with today's tree, and drop the request. Empty if there is none.

    Example: salt 'db*' state.run_request upgrade
    """
    if name not in _names(ctx):
        return {}
    asked = _read(ctx, name)
    arguments = asked["kwargs"] | {"test": None} | kwargs
    results = ctx.call_internal("state.apply", asked["mods"] or (), **arguments)
    if not arguments["test"]:
        clear_request(ctx, name)
    return results


def _folder(ctx: Context) -> str:
    return os.path.join(ctx.config.cachedir, "state_requests")


def _path(ctx: Context, name: str) -> str:
    if "/" in name or name.startswith(".") or not name.isprintable() or not name:
        raise ArgumentError(f"{name!r:.100} cannot name a request")
    return os.path.join(_folder(ctx), name)


def _names(ctx: Context) -> list[str]:
    names = os.listdir(_folder(ctx)) if os.path.isdir(_folder(ctx)) else []
    return sorted(name for name in names if not name.startswith("."))


def _read(ctx: Context, name: str) -> dict[str, Any]:
    with open(_path(ctx, name), "rb") as file:
        try:
            stored = unpack(file.read(), dict[str, Any])
        except LinkError:
            stored = {}
    if stored.get("format") != _FORMAT:
        raise CommandError(f"The request '{name}' cannot be read. Clear it, and make it again")
    ctx.secrets.add(stored["secrets"])
    asked: dict[str, Any] = stored["request"]
    return asked
