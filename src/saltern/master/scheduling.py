"""The master's own schedules."""

from saltern.master.parts import Parts


def install(parts: Parts) -> None:
    pass
