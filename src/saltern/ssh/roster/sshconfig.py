"""A roster of the names on OpenSSH's `Host` lines. OpenSSH itself applies their settings."""

import glob
import os
import re
import shlex
from collections.abc import Iterator

from saltern.config import MasterConfig
from saltern.errors import ConfigError
from saltern.ssh.roster import Roster

_DEEPEST_INCLUDE = 16  # as in OpenSSH


def load(config: MasterConfig, target: object) -> Roster:
    path = os.path.expanduser(config.ssh_config_file or "~/.ssh/config")
    return Roster({name: {"default_user": ""} for name in _names(path, 0)})


def _names(path: str, depth: int) -> Iterator[str]:
    with open(path, errors="replace") as file:
        lines = re.findall(r"(?im)^[ \t]*(host|include)(?:[ \t]*=|[ \t])(.*)", file.read())
    for keyword, rest in lines:
        try:
            words = shlex.split(rest, comments=True)
        except ValueError:
            raise ConfigError(f"{path}: a quote is not closed in '{keyword} {rest}'") from None
        if keyword.lower() == "host":
            yield from (word for word in words if not re.search("[*?!]", word))
        elif depth < _DEEPEST_INCLUDE:
            for word in words:
                pattern = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(word))
                for included in filter(os.path.isfile, sorted(glob.glob(pattern))):
                    yield from _names(included, depth + 1)
