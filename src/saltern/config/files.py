"""Reading a config file together with the files that it includes."""

import os
from typing import Any

from saltern.dialect.merging import merge
from saltern.dialect.yaml import load_yaml_file
from saltern.errors import ConfigError, SourceError, describe_os_error

# A minion writes these itself, by the key that each holds. A broken one must not stop it.
_SAVED_FILES = {"_schedule.conf": "schedule", "beacons.conf": "beacons"}


class ConfigFiles:
    """The merged contents of a main file and its includes, and which file set each key."""

    def __init__(self, main: str, default_include: str) -> None:
        self.main = main
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.skipped: dict[str, str] = {}  # what is wrong with each saved file that is left out
        self._saved = _SAVED_FILES if default_include.startswith("minion.") else {}
        self._read: set[str] = set()
        own = self._load(main) if os.path.lexists(main) else {}
        self.include(own.get("default_include", default_include), main)
        self.include(own.get("include"), main)

    def include(self, patterns: object, parent: str) -> None:
        if not patterns:
            return
        for pattern in patterns if isinstance(patterns, list) else [patterns]:
            if not isinstance(pattern, str):
                raise ConfigError(f"{parent}: include: expected a path or a list of paths")
            for path in _expand(os.path.join(os.path.dirname(parent), os.path.expanduser(pattern))):
                if os.path.realpath(path) not in self._read:
                    self.include(self._load(path).get("include"), path)

    def _load(self, path: str) -> dict[str, Any]:
        self._read.add(os.path.realpath(path))
        saved_key = self._saved.get(os.path.basename(path))
        try:
            settings = read_settings(path)
            if saved_key and not _is_section(settings.get(saved_key)):
                raise ConfigError(f"{path}: expected '{saved_key}:' with a mapping of names below")
        except ConfigError as error:
            if not saved_key:
                raise
            self.skipped[path] = str(error)
            return {}
        self.origins |= dict.fromkeys(settings, path)
        self.values = merge(self.values, settings)
        return settings


def read_settings(path: str) -> dict[str, Any]:
    try:
        content = load_yaml_file(path)
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    except SourceError as error:
        raise ConfigError(f"{error.place}: {error.cause}") from None
    if content is None:
        return {}
    if not isinstance(content, dict):
        raise ConfigError(f"{path}: expected a mapping of settings, such as 'key: value'")
    return {str(key): value for key, value in content.items()}


def _is_section(value: object) -> bool:
    return value is None or (isinstance(value, dict) and all(isinstance(k, str) for k in value))


def _expand(pattern: str) -> list[str]:
    folder = os.path.dirname(pattern)
    if not any(char in folder for char in "*?["):
        try:
            os.listdir(folder)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:  # glob would pass over it in silence
            raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    import glob

    return sorted(path for path in glob.glob(pattern) if not os.path.isdir(path))
