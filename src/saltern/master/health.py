"""What the master notes for `fleet.status`."""

from saltern.master.parts import Parts


def install(parts: Parts) -> None:
    pass
