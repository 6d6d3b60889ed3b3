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
    """Take the id from the `minion_id` file, or else from the host's name and keep it there."""
    path = os.path.join(os.path.dirname(config.conf_file), "minion_id")
    if config.minion_id_caching:
        try:
            with open(path, encoding="utf-8-sig") as file:
                if cached := file.readline().strip():
                    return cached
        except FileNotFoundError:
            pass
        except OSError as error:
            raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
        except UnicodeDecodeError:
            raise ConfigError(f"{path} is not UTF-8 text") from None
    minion_id = _id_from_host_name(config)
    if config.minion_id_caching:
        # An ordinary user's salt-call cannot write there, and needs no lasting id.
        with contextlib.suppress(OSError), open(path, "w", encoding="utf-8") as file:
            file.write(minion_id)
    return minion_id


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
    return f"{name}.{config.append_domain}" if config.append_domain else name
