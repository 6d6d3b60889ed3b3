"""Remembering the parts of the pillar tree: a lost mount must not pass for an empty tree."""

import contextlib
from collections.abc import Container

from saltern.errors import StoreError
from saltern.store.minions import MinionStore

# A stored fact, kept under each part's name in place of a minion's id.
SOURCE = "pillar_source"
PRESENT, GONE = b"present", b"gone"


def check_sources(facts: MinionStore, found: dict[str, bool]) -> list[str]:
    """Store what a render found, and give a problem if something that was there has gone."""
    known = facts.facts(SOURCE)
    gone = [name for name, is_there in found.items() if not is_there and name in known]
    states = {name: PRESENT for name in found if found[name]} | dict.fromkeys(gone, GONE)
    with contextlib.suppress(StoreError):  # the next render tries again
        for name, state in states.items():
            if known.get(name) != state:
                facts.set_fact(name, SOURCE, state)
    return describe_lost(known, found)


def describe_lost(known: Container[str], found: dict[str, bool]) -> list[str]:
    return [
        f"The pillar {name} has gone{' or is empty' if name.startswith('folder') else ''}. "
        "If that is meant, run on the master: salt-run pillar.accept_empty"
        for name, is_there in found.items()
        if not is_there and name in known
    ]
