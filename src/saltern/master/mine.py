"""The mine."""

from saltern.master.parts import Parts


def install(parts: Parts) -> None:
    pass
