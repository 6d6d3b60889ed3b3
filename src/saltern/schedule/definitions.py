"""Where a minion's schedules are defined, and which definition takes precedence.

Pillar is overridden by the config, that by `_schedule.conf`, and that by unsaved edits. An edit
with a function replaces what is below it. One without, such as `{enabled: False}`, amends it.
"""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from typing import Any

from saltern.config import Config
from saltern.config.files import ConfigFiles
from saltern.config.proxy import ProxyConfig
from saltern.dialect.yaml import load_yaml_file
from saltern.errors import CommandError, ConfigError, SourceError, describe_os_error
from saltern.messages.schedule import Listing, PillarSchedules

_AMENDABLE = {"enabled", "skip_explicit", "run_explicit"}


def saved_path(config: Config) -> str:
    """Each device of a proxy has a file of its own, as in Salt."""
    if isinstance(config, ProxyConfig):
        return os.path.join(config.own_dir, "_schedule.conf")
    included = config.raw.get("default_include")
    below = os.path.dirname(included) if isinstance(included, str) else "minion.d"
    return os.path.join(os.path.dirname(config.conf_file), below, "_schedule.conf")


def read_listing(config: Config, afresh: bool = False) -> Listing:
    """The schedules in the config files. `afresh` does not trust `config` to be up to date."""
    path = saved_path(config)
    saved, configured = read_saved(path), config.schedule
    # The loader merges the saved file into `config.schedule`, so separate them again.
    if (afresh or saved or configured) and not isinstance(config, ProxyConfig):
        values = _ConfigFilesExcept(path, config.conf_file).values
        configured = _section(values, config.conf_file)
    return Listing(config=configured, saved=saved)


def add_pillar(listing: Listing, pillar: PillarSchedules, grains: Mapping[str, Any]) -> None:
    section = pillar.schedule or {}
    # Anything else is listed as one broken schedule, so that it is reported like one.
    listing.pillar = _named(section) if isinstance(section, dict) else {"schedule": section}
    named_times = (each for each in (grains.get("whens"), pillar.whens) if isinstance(each, dict))
    listing.whens = {name: at for each in named_times for name, at in _named(each).items()}


def effective(listing: Listing) -> dict[str, Any]:
    """The one `schedule:` section that results from merging all the sources."""
    section = listing.pillar | listing.config
    for edits in (listing.saved, listing.unsaved):
        for name, entry in edits.items():
            if not is_amendment(entry):
                section[name] = entry
            elif isinstance(section.get(name), dict):
                section[name] = section[name] | entry
    hidden = {name for name, entry in listing.unsaved.items() if entry is None}
    return {name: entry for name, entry in section.items() if name not in hidden}


def disabling_edits(edits: dict[str, Any]) -> dict[str, Any]:
    """Only what these edits switch off, without any schedule's arguments."""
    off = (name for name, e in edits.items() if isinstance(e, dict) and not e.get("enabled", True))
    section: dict[str, Any] = {name: {"enabled": False} for name in off}
    return section if edits.get("enabled", True) else section | {"enabled": False}


def is_amendment(entry: Any) -> bool:
    return isinstance(entry, dict) and entry.keys() <= _AMENDABLE


def amended(listing: Listing, name: str, changes: dict[str, Any]) -> dict[str, Any]:
    """The edit that changes these keys, and leaves pillar or the config in charge of the rest."""
    below = (listing.pillar | listing.config).get(name)
    entry: dict[str, Any] = {}
    for edit in (listing.saved.get(name), listing.unsaved.get(name), changes):
        if isinstance(edit, dict):
            entry = entry | edit if is_amendment(edit) else edit
    is_as_below = isinstance(below, dict) and entry.get("enabled") == below.get("enabled", True)
    if is_amendment(entry) and is_as_below:
        del entry["enabled"]
    return entry


def edit(listing: Listing, entries: dict[str, Any], persist: bool, path: str) -> None:
    """Set or, with None, remove entries. What pillar or the config defines can only be hidden."""
    if persist:
        listing.saved = _update_saved(path, entries)
    for name, entry in entries.items():
        listing.unsaved.pop(name, None)
        if not persist or (entry is None and name in listing.pillar | listing.config):
            listing.unsaved[name] = entry
        if not persist and is_amendment(entry) and is_amendment(listing.saved.get(name)):
            below = (listing.pillar | listing.config).get(name)
            if isinstance(below, dict):  # or the saved amendment would show through
                listing.unsaved[name] = {"enabled": below.get("enabled", True)} | entry


def read_saved(path: str) -> dict[str, Any]:
    try:
        return _section(load_yaml_file(path) or {}, path)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    except SourceError as error:
        raise ConfigError(f"{error.place}: {error.cause}") from None


def _update_saved(path: str, entries: dict[str, Any]) -> dict[str, Any]:
    from saltern.dialect.dumping import dump_settings
    from saltern.host.files import replace_file

    try:
        with _locked(os.path.dirname(path)):
            before = read_saved(path)
            kept = {name: entry for name, entry in before.items() if name not in entries}
            saved = kept | {name: each for name, each in entries.items() if each not in (None, {})}
            if saved != before:
                content = dump_settings({"schedule": saved}, path)
                # A job's arguments may be secret.
                replace_file(path, content, mode=None if os.path.exists(path) else 0o600)
    except OSError as error:
        raise CommandError(f"Cannot save the schedule: {describe_os_error(error)}") from None
    return saved


@contextlib.contextmanager
def _locked(folder: str) -> Iterator[None]:
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _section(settings: Any, path: str) -> dict[str, Any]:
    section = (settings.get("schedule") or {}) if isinstance(settings, dict) else None
    if not isinstance(section, dict):
        raise ConfigError(f"{path}: expected 'schedule:' with a mapping of names below it")
    return _named(section)


def _named(section: dict[Any, Any]) -> dict[str, Any]:
    return {str(name): entry for name, entry in section.items()}


class _ConfigFilesExcept(ConfigFiles):
    def __init__(self, left_out: str, main: str) -> None:
        self._left_out = os.path.realpath(left_out)
        super().__init__(main, "minion.d/*.conf")

    def _load(self, path: str) -> dict[str, Any]:
        return {} if os.path.realpath(path) == self._left_out else super()._load(path)
