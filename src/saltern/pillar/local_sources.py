"""A masterless minion's memory of its pillar tree: a lost mount must not pass for an empty tree."""

import contextlib
import os
import zlib

from msgspec import Struct

from saltern.config import Config
from saltern.errors import LinkError, PillarError
from saltern.messages.codec import pack, unpack
from saltern.pillar.presence import describe_lost


class _Seen(Struct):
    names: set[str]
    format: int = 1


def check_local_sources(config: Config, found: dict[str, bool]) -> None:
    """Store what a render found, and raise if something that was there has gone."""
    try:
        with open(_path(config), "rb") as file:
            known = unpack(file.read(), _Seen).names
    except (OSError, LinkError):
        known = set()
    if problems := describe_lost(known, found, "run: salt-call --local pillar.accept_empty"):
        raise PillarError(problems)
    if new := {name for name in found if found[name]} - known:
        from saltern.host.files import replace_file

        with contextlib.suppress(OSError):  # the next render tries again
            os.makedirs(config.cachedir, 0o700, exist_ok=True)
            os.makedirs(os.path.dirname(_path(config)), 0o700, exist_ok=True)
            replace_file(_path(config), pack(_Seen(known | new)), mode=0o600)


def forget_local_sources(config: Config) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(_path(config))


def _path(config: Config) -> str:
    """One for each tree, since `--pillar-root` can name another in each call."""
    tree = zlib.crc32(ascii((config.pillar_roots, config.ext_pillar)).encode())
    return os.path.join(config.cachedir, "pillar", f"sources-{tree:08x}")
