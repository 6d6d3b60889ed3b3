"""`minion_blackout` in pillar or grains, which makes a minion refuse its master's jobs."""

from typing import Any

from msgspec import Raw

from saltern.dialect.values import as_list
from saltern.messages.codec import unpack

REFUSAL = (
    "ERROR: Minion in blackout mode. Set 'minion_blackout' to False in pillar or grains, "
    "then run saltutil.refresh_pillar."
)


def is_blacked_out(function: str, *sources: bytes) -> bool:
    """`sources` are packed grains and pillar. Either can forbid a function."""
    if function == "saltutil.refresh_pillar":
        return False
    # Searching the bytes first spares almost every job the unpacking.
    return any(b"minion_blackout" in each and _forbids(each, function) for each in sources)


def _forbids(source: bytes, function: str) -> bool:
    packed = unpack(source, dict[Any, Raw])
    is_on, allowed = (
        unpack(packed[key]) if key in packed else None
        for key in ("minion_blackout", "minion_blackout_whitelist")
    )
    return bool(is_on) and function not in as_list(allowed)
