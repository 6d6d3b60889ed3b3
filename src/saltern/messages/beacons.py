"""Between a minion, the process that runs its beacons, and the functions that change them."""

from typing import Any, ClassVar

from msgspec import Struct

from saltern.messages.base import Request

SWITCH = "enabled"  # beside the beacons it turns them all off, and inside one, that one


def options_of(config: Any) -> dict[Any, Any]:
    """A beacon's config, which is written as a list of mappings, as one mapping."""
    parts = config if isinstance(config, list) else [config]
    return {key: value for part in parts if isinstance(part, dict) for key, value in part.items()}


class BeaconSettings(Struct):
    own: dict[str, Any] = {}  # from the config, with the changes since the minion started
    pillar: dict[str, Any] = {}

    @property
    def active(self) -> dict[str, Any]:
        merged = self.pillar | self.own
        if not merged.pop(SWITCH, True):
            return {}
        return {name: each for name, each in merged.items() if options_of(each).get(SWITCH, True)}


class ListBeacons(Request):
    """Answer: BeaconSettings."""


class ChangeBeacons(Request):
    """Change the minion's own beacons until it restarts. Answer: None."""

    put: dict[str, Any] = {}
    delete: list[str] = []


class AwaitBeaconTurn(Request):
    """Send these events, and wait until beacons are due. Answer: BeaconNews, or None if none."""

    is_repeatable: ClassVar[bool] = False

    jid: str
    events: list[tuple[str, dict[Any, Any]]] = []


class BeaconNews(Struct):
    """The beacons, pillar or grains have changed."""

    beacons: dict[str, Any]
    grains: bytes
