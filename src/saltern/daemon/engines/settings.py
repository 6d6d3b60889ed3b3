"""Reading the `engines` setting."""

from typing import Any

from msgspec import Struct

from saltern.config import Config
from saltern.errors import ConfigError


class Engine(Struct, frozen=True):
    name: str
    module: str
    options: dict[str, Any] = {}


def configured_engines(config: Config) -> list[Engine]:
    entries = [config.engines] if isinstance(config.engines, dict) else config.engines
    engines = []
    for entry in entries:
        for name, given in ({entry: None} if isinstance(entry, str) else entry).items():
            if not isinstance(given, dict | None):
                raise ConfigError(f"engines: the options of '{name}' must be a mapping")
            options = dict(given or {})
            engines.append(Engine(name, str(options.pop("engine_module", name)), options))
    return [engine for engine in engines if engine.module not in config.disable_engines]
