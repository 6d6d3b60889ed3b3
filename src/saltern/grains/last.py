"""The last complete grains, on disk. They stand in while collecting fails, or DNS does."""

import os

from msgspec import Struct

from saltern.config import Config
from saltern.dialect.values import as_list
from saltern.errors import LinkError, describe_os_error
from saltern.logs import Log
from saltern.messages.codec import pack, unpack

log = Log(__name__)


class LastGrains(Struct):
    id: str
    grains: bytes = b""  # packed
    givers: list[str] = []  # the users' functions that contributed
    format: int = 1


def read_last_grains(config: Config) -> LastGrains:
    """Empty if the file is missing, damaged, or from an image of another host."""
    try:
        with open(_path(config), "rb") as file:
            last: LastGrains = unpack(file.read(), LastGrains)
        unpack(last.grains, dict)
    except (OSError, LinkError):
        return LastGrains(config.id)
    return last if (last.id, last.format) == (config.id, 1) else LastGrains(config.id)


def last_name(config: Config, hostname: str) -> tuple[str, list[str]] | None:
    """The full name and the addresses that this host name had."""
    grains = unpack(read_last_grains(config).grains or pack({}))
    if grains.get("localhost") != hostname or not isinstance(grains.get("fqdn"), str):
        return None
    addresses = [*as_list(grains.get("fqdn_ip4") or []), *as_list(grains.get("fqdn_ip6") or [])]
    return grains["fqdn"], [str(each) for each in addresses]


def save_last_grains(config: Config, last: LastGrains) -> None:
    from saltern.host.files import replace_file

    try:
        if last != read_last_grains(config):
            os.makedirs(config.cachedir, 0o700, exist_ok=True)
            replace_file(_path(config), pack(last), mode=0o600)
    except OSError as error:
        log.warning("Cannot keep a copy of the grains: %s", describe_os_error(error))


def _path(config: Config) -> str:
    return os.path.join(config.cachedir, "grains.msgpack")
