"""Passing events to `event_return`."""

from saltern.master.parts import Parts


def install(parts: Parts) -> None:
    pass
