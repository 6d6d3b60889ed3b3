"""What one collection of grains did, so that a fault can be named."""

from collections.abc import Callable
from typing import Any


class Trace:
    """Users' code is named as `FILE.FUNCTION`, or as `FILE` while it loads."""

    def __init__(self, begin: Callable[[str], object]) -> None:
        self.begin = begin  # told of each step, before it can hang
        self.origins: dict[Any, str] = {}  # by grain: the function that gave it
        self.givers: list[str] = []  # the functions that gave grains, and needed no pillar for it
        self.failures: dict[str, str] = {}
