"""Users' own Python, and the `salt.*` names that it imports."""

from typing import Any

from saltern.registry.context import Context
from saltern.registry.functions import Function, Kind


class UserCode:
    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx

    def find(self, kind: Kind, name: str) -> Function | None:
        return None

    def names(self, kind: Kind) -> list[str]:
        return []

    def reload(self) -> None:
        pass

    def grains(self, core: dict[str, Any]) -> dict[str, Any]:
        return {}
