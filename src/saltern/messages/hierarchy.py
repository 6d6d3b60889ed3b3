"""What a syndic tells its parent about the site below it."""

from msgspec import Struct

from saltern.messages.base import Message


class Member(Struct, omit_defaults=True):
    """A minion or a syndic somewhere below. It never carries pillar."""

    id: str
    syndic: bool = False
    connected: bool = False
    since: float | None = None
    version: str = ""
    round_trip: float | None = None
    grains: bytes = b""
    labels: dict[str, str] = {}
    path: list[str] = []  # the syndics between the site and it, the lowest first
    stores: list[str] = []  # the stores that this entry came through, to notice a cycle
    holder: str = ""  # the master process that has its link
    epoch: str = ""  # of its session
    contested: list[str] = []  # the addresses of two hosts that are using its key
    cause: str = ""  # why a syndic is not connected

    @property
    def name(self) -> str:
        """Unique in one roster, since a minion and a syndic may share an id."""
        return f"{self.id}/syndic" if self.syndic else self.id


class Roster(Message):
    """Changes to a site's members. A session begins by listing them all."""

    members: list[Member] = []
    gone: list[str] = []  # names
    listed_all: bool = False  # whoever has not been listed in this session is gone
