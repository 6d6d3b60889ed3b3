"""Which revision a minion is served."""

import time

from saltern.errors import TreeError
from saltern.messages.codec import unpack
from saltern.messages.pins import PIN, Pin
from saltern.store.master import MasterStore
from saltern.store.minions import MinionStore


def pin_of(facts: MinionStore, minion: str) -> Pin | None:
    packed = facts.fact(minion, PIN)
    return unpack(packed, Pin) if packed else None


def choose_revision(store: MasterStore, minion: str, asked: str) -> tuple[str, Pin | None]:
    """The revision, or "" for the master's files as they are; and the host's pin.

    An old revision holds old secrets, so a minion gets only those that were kept for it.
    """
    pin = pin_of(store.minions, minion)
    usual = pin.revision if pin else ""
    if asked in ("", usual):
        return usual, pin
    if not store.revisions.is_granted(asked, minion, time.time()):
        raise unknown_revision(asked)
    return asked, pin


def unknown_revision(revision: str) -> TreeError:
    return TreeError(
        f"The master has no revision '{revision}' for this host: it has expired, or was made for "
        "another host or by another master"
    )
