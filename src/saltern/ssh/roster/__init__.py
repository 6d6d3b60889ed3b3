"""Which hosts there are, and how to reach each."""

import os
from importlib import import_module
from typing import Any

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.errors import ConfigError, TargetError, did_you_mean
from saltern.targeting.expression import Facts, parse_target

_KINDS = ("flat", "sshconfig", "ansible", "scan")  # each is a module here, with a `load`


class Roster(Struct):
    entries: dict[str, Any]  # unchecked, so that a bad one fails only its own host
    groups: dict[str, list[str]] = {}


def select(config: MasterConfig, target: str | list[str], target_type: str) -> dict[str, Any]:
    """The matching entries. An id that a list names and the roster lacks gets `NotImplemented`."""
    roster = load_roster(config, target)
    if config.roster == "scan":
        return roster.entries
    if target_type == "nodegroup" and str(target) in roster.groups:
        target, target_type = roster.groups[str(target)], "list"
    parsed = parse_target(target, target_type, config.nodegroups)
    if parsed.uses:
        raise TargetError(
            f"salt-ssh chooses hosts by id, as it cannot know their {min(parsed.uses)} beforehand"
        )
    named = parsed.ids if target_type == "list" else None
    missing = [name for name in sorted(named or ()) if name not in roster.entries]
    matched = {name: each for name, each in roster.entries.items() if parsed.matches(Facts(name))}
    return matched | dict.fromkeys(missing, NotImplemented)


def load_roster(config: MasterConfig, target: str | list[str] = "*") -> Roster:
    if config.roster not in _KINDS:
        hint = did_you_mean(config.roster, _KINDS)
        raise ConfigError(f"The roster is one of {', '.join(_KINDS)}, not '{config.roster}'.{hint}")
    roster: Roster = import_module(f"{__name__}.{config.roster}").load(config, target)
    for name, listed in config.ssh_list_nodegroups.items():
        ids = listed.replace(",", " ").split() if isinstance(listed, str) else listed
        roster.groups[name] = list(map(str, ids))
    return roster


def roster_path(config: MasterConfig) -> str:
    beside_config = os.path.join(os.path.dirname(config.conf_file), "roster")
    path = os.path.abspath(os.path.expanduser(config.roster_file or beside_config))
    if not os.path.exists(path):
        raise ConfigError(f"There is no roster at {path}. Write one, or name it with --roster-file")
    return path
