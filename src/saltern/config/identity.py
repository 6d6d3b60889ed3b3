"""Minion ids: their grammar, and where a minion without an `id` setting finds its own."""

import contextlib
import os
import re

from saltern.config.settings import MinionConfig
from saltern.errors import ConfigError, describe_os_error

ID_RULE = "letters, digits and . _ - : @ + only, at most 255, not starting with . or -"


def is_valid_id(minion_id: str) -> bool:
    """Whether an id is safe in a path, an event tag, a list target and a terminal."""
    return re.fullmatch(r"(?![.-])[\w.:@+-]{1,255}", minion_id) is not None


def find_minion_id(config: MinionConfig) -> str:
    """The `id` setting, or else the `minion_id` file, or else the host's name, which is kept."""
    # Salt adds the domain last, so its `minion_id` file holds the name without it.
    return _in_domain(config.id or _lasting_id(config), config.append_domain)


def _in_domain(name: str, domain: str) -> str:
    return f"{name}.{domain}" if domain and not name.endswith((domain, ".")) else name


def _lasting_id(config: MinionConfig) -> str:
    if not config.minion_id_caching:
        return _id_from_host_name(config)
    path = os.path.join(os.path.dirname(config.conf_file), "minion_id")
    # Salt keeps the file there whichever folder its config is in.
    etc = "usr/local/etc" if os.uname().sysname == "FreeBSD" else "etc"
    salts_path = os.path.join(config.root_dir, etc, "salt", "minion_id")
    if cached := _first_line(path):
        return cached
    with contextlib.suppress(ConfigError):  # it may be root's, and this config another user's
        if cached := _first_line(salts_path):
            return cached
    minion_id = _in_domain(_id_from_host_name(config), config.append_domain)
    # An ordinary user's salt-call cannot write there, and needs no lasting id.
    with contextlib.suppress(OSError), open(path, "w", encoding="utf-8") as file:
        file.write(minion_id)
    return minion_id


def _first_line(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            return file.readline().strip()
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text") from None


def _id_from_host_name(config: MinionConfig) -> str:
    import socket

    name = socket.getfqdn()
    if name.startswith("localhost") or name.endswith(".arpa"):
        name = socket.gethostname()
    if config.minion_id_lowercase:
        name = name.lower()
    if config.minion_id_remove_domain is True:
        name = name.partition(".")[0]
    elif config.minion_id_remove_domain:
        name = name.removesuffix(f".{config.minion_id_remove_domain}")
    return name
