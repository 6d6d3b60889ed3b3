"""Devices behind a user's `_proxy` module."""

from collections.abc import Callable, Sequence
from typing import Any

from saltern.compat.functions import UserFunction
from saltern.errors import CommandError, ConfigError, SalternError, did_you_mean
from saltern.proxy.settings import Settings
from saltern.proxy.types.base import Connection, Connector
from saltern.registry import Context
from saltern.secrecy.redaction import redact


class ModuleConnection(Connection):
    """The module is loaded for each session, and keeps its globals and `__context__` that long."""

    answers_ping = True

    def __init__(self, ctx: Context, settings: Settings) -> None:
        super().__init__(None)
        self._ctx, self._settings, self.interface = ctx, settings, settings.type

    def open(self) -> "ModuleConnection":
        if self._hook("init", self._ctx.opts) is False:
            raise CommandError(f"{self.interface}.init returned False")
        return self

    def is_alive(self) -> bool:
        return bool(self._hook("alive", self._ctx.opts)) if self.method("alive") else self.ping()

    def ping(self) -> bool:
        return bool(self._hook("ping")) if self.method("ping") else True

    def grains(self) -> dict[str, Any]:
        grains = self._hook("grains")
        return redact(grains, self._settings.secrets) if isinstance(grains, dict) else {}

    def method(self, name: str) -> Callable[..., Any] | None:
        for kept in ("pillar", "grains", "files"):  # this context outlives them
            vars(self._ctx).pop(kept, None)
        function = self._ctx.extensions.find("proxy", f"{self.interface}.{name}")
        return function.unguarded if isinstance(function, UserFunction) else None

    def close(self) -> None:
        self._hook("shutdown", self._ctx.opts)

    def _hook(self, name: str, *args: Any) -> Any:
        function = self._ctx.extensions.find("proxy", f"{self.interface}.{name}")
        return function(*args) if isinstance(function, UserFunction) else None


def prepare(
    settings: Settings, new_context: Callable[[], Context], built_in: Sequence[str]
) -> Connector:
    ctx, name = new_context(), settings.type
    ctx.call("saltutil.sync_all", refresh=False)
    try:
        is_found = ctx.extensions.find("proxy", f"{name}.init")
    except SalternError as error:
        raise ConfigError(f"{error}. Correct _proxy/{name}.py, then run proxy.reconnect") from None
    if not is_found:
        raise ConfigError(
            f"The proxytype '{name}' is unknown.{did_you_mean(name, built_in)} Use one of "
            f"{', '.join(built_in)}, or add _proxy/{name}.py with an init function to the state "
            "tree, then run proxy.reconnect"
        )
    return Connector(lambda: ModuleConnection(new_context(), settings).open())
