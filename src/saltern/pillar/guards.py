"""The restrictions in the last good pillar, on disk, so that a restart or a fault lifts none."""

import os
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from saltern.config import Config, MinionConfig
from saltern.errors import LinkError, describe_os_error
from saltern.logs import Log
from saltern.messages.codec import pack, unpack

log = Log(__name__)

BLACKOUT_KEYS = ("minion_blackout", "minion_blackout_whitelist")
COMMAND_KEYS = ("cmd_blacklist_glob", "cmd_whitelist_glob")
PILLAR_KEYS = (*BLACKOUT_KEYS, *COMMAND_KEYS, "master")  # all that `save_guards` reads


class _Saved(Struct):
    guards: dict[str, Any]
    format: int = 1


def read_guards(config: Config) -> dict[str, Any]:
    try:
        with open(_path(config), "rb") as file:
            saved: _Saved = unpack(file.read(), _Saved)
    except FileNotFoundError:
        return {}
    except (OSError, LinkError):
        log.error("%s cannot be read, so pillar's restrictions wait for pillar", _path(config))
        return {}
    return saved.guards


def save_guards(config: Config, *pillars: Mapping[str, Any]) -> None:
    """There is a pillar for each master. The first that has a restriction supplies it."""
    guards: dict[str, Any] = {}
    for pillar in reversed(pillars):
        if isinstance(master_config := pillar.get("master"), dict):  # with `pillar_opts`
            guards |= {key: master_config[key] for key in COMMAND_KEYS if master_config.get(key)}
        guards |= {key: pillar[key] for key in COMMAND_KEYS if pillar.get(key)}
        if pillar.get("minion_blackout"):
            guards |= {key: pillar.get(key) for key in BLACKOUT_KEYS}
    if guards == read_guards(config):
        return
    from saltern.host.files import replace_file

    try:
        os.makedirs(os.path.dirname(_path(config)), 0o700, exist_ok=True)
        replace_file(_path(config), pack(_Saved(guards)), mode=0o600)
    except OSError as error:
        log.warning("Cannot keep a copy of pillar's restrictions: %s", describe_os_error(error))


def has_local_pillar(config: Config) -> bool:
    return isinstance(config, MinionConfig) and config.is_masterless


def _path(config: Config) -> str:
    """`salt-call --local` shares the daemon's cachedir, but not its pillar."""
    name = "local-guards" if has_local_pillar(config) else "guards"
    return os.path.join(config.cachedir, "pillar", name)
