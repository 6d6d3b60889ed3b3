"""How collecting grains ended."""

from msgspec import Struct


class Collected(Struct):
    grains: bytes = b""  # packed; with a fault, as many as there are
    fault: str = ""  # why they are incomplete
    givers: list[str] = []
    failures: dict[str, str] = {}  # users' code that raised an error, and so gave nothing

    @property
    def warnings(self) -> list[str]:
        return [f"The grains of {name} are missing: {why}" for name, why in self.failures.items()]


def too_slow(step: str, limit: float) -> str:
    return f"{step} did not finish within grains_timeout, {limit:g} s"
