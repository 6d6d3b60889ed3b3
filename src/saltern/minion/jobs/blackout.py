"""`minion_blackout` in pillar or grains, which makes a minion refuse its master's jobs."""

from collections.abc import Iterable
from typing import Any

from msgspec import Raw

from saltern.config import MinionConfig
from saltern.dialect.values import as_list
from saltern.messages.codec import pack, unpack
from saltern.minion.masters import Masters
from saltern.pillar.guards import BLACKOUT_KEYS, PILLAR_KEYS, read_guards, save_guards

REFUSAL = (
    "ERROR: Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains, "
    "then run saltutil.refresh_pillar."
)


class Blackout:
    def __init__(self, config: MinionConfig, masters: Masters) -> None:
        self._config, self._masters = config, masters
        self._before_restart = pack(read_guards(config))
        masters.on_pillar.append(lambda _: self._save())

    def forbids(self, function: str, grains: bytes) -> bool:
        if function == "saltutil.refresh_pillar":
            return False
        sources = [grains, *(self._pillars() or [self._before_restart])]
        # Searching the bytes first spares almost every job the unpacking.
        return any(b"minion_blackout" in each and _forbids(each, function) for each in sources)

    def _pillars(self) -> list[bytes]:
        return [master.pillar.data for master in self._masters if master.pillar]

    def _save(self) -> None:
        save_guards(self._config, *(_pick(each, PILLAR_KEYS) for each in self._pillars()))


def _forbids(source: bytes, function: str) -> bool:
    is_on, allowed = map(_pick(source, BLACKOUT_KEYS).get, BLACKOUT_KEYS)
    return bool(is_on) and function not in as_list(allowed)


def _pick(source: bytes, keys: Iterable[str]) -> dict[str, Any]:
    packed = unpack(source, dict[Any, Raw])
    return {key: unpack(packed[key]) for key in keys if key in packed}
