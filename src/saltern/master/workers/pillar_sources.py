"""Remembering the parts of the pillar tree: a lost mount must not pass for an empty tree."""

import contextlib

from saltern.errors import StoreError
from saltern.pillar.presence import describe_lost
from saltern.store.minions import MinionStore

# A stored fact, kept under each part's name in place of a minion's id.
SOURCE = "pillar_source"
PRESENT, GONE = b"present", b"gone"
REMEDY = "run on the master: salt-run pillar.accept_empty"


def check_sources(facts: MinionStore, found: dict[str, bool]) -> list[str]:
    """Store what a render found, and give a problem if something that was there has gone."""
    known = facts.facts(SOURCE)
    gone = [name for name, is_there in found.items() if not is_there and name in known]
    states = {name: PRESENT for name in found if found[name]} | dict.fromkeys(gone, GONE)
    with contextlib.suppress(StoreError):  # the next render tries again
        for name, state in states.items():
            if known.get(name) != state:
                facts.set_fact(name, SOURCE, state)
    return describe_lost(known, found, REMEDY)
