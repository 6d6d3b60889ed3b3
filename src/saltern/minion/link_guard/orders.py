"""What a job tells its watchdog. Both run the same release, and none of this is stored."""

from msgspec import Struct

from saltern.host.undo import Undo
from saltern.link.address import Address
from saltern.link.origin import Origin


class Setup(Struct, frozen=True):
    minion_id: str
    pki_dir: str
    minion_socket: str
    masters: list[Address]
    origin: Origin
    jid: str
    timeout: float
    delay: float


class Begin(Struct, frozen=True, tag=True):
    """A change is about to start. Answer: whether a `Keep` is needed for its subject."""

    subject: str
    number: int


class Keep(Struct, frozen=True, tag=True):
    """Answer: None, once the change may go ahead."""

    subject: str
    undo: Undo


class End(Struct, frozen=True, tag=True):
    """The change has ended, well or badly. Answer: None."""


class Settle(Struct, frozen=True, tag=True):
    """Try the master now. Answer: every Revert so far. The watchdog then ends."""


Order = Begin | Keep | End | Settle
