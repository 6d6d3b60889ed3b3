"""The mine: values that minions share through their master."""

from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.messages.base import Request
from saltern.messages.codec import pack, unpack_value

MAX_MINE_BYTES = 2**20  # all of one minion's entries together


class Entry(Struct, omit_defaults=True):
    value: bytes  # packed, so that the master never reads it and a bad one spoils no other
    allow_tgt: str | list[str] = ""
    allow_tgt_type: str = "glob"


Mine = dict[str, Entry]  # one minion's, as it is stored
Findings = dict[str, dict[str, bytes]]  # by name, then by minion


class ChangeMine(Request):
    """Change the mine of the minion that asks. It can name no other. Answer: None."""

    put: Mine = {}
    delete: list[str] = []
    clear: bool = False

    def applied_to(self, mine: Mine) -> bytes:
        """The changed mine, packed."""
        gone = mine.keys() if self.clear else set(self.delete)
        packed = pack({name: mine[name] for name in mine if name not in gone} | self.put)
        if len(packed) > MAX_MINE_BYTES:
            raise ArgumentError(
                f"This would bring the minion's mine to {len(packed)} bytes, over the limit of "
                f"{MAX_MINE_BYTES}. The mine is unchanged."
            )
        return packed


class ReadMine(Request):
    """Answer: Findings."""

    target: str | list[str]
    names: list[str]
    target_type: str = "glob"
    reader: str = ""  # believed only of an operator, who may omit it to ignore `allow_tgt`


def parse_names(fun: Any) -> list[str]:
    """Salt's `fun`: one name, several with commas between, or a list."""
    if not isinstance(fun, str | list):
        raise ArgumentError(f"'fun' must be a name or a list of names, not {fun!r:.100}")
    return list(dict.fromkeys(fun.split(",") if isinstance(fun, str) else map(str, fun)))


def present(findings: Findings, fun: Any) -> dict[str, Any]:
    """Salt's layout: by minion for a single name, and otherwise by name first."""
    values = {
        name: {minion: unpack_value(value) for minion, value in found.items()}
        for name, found in findings.items()
    }
    names = parse_names(fun)
    return values.get(names[0], {}) if isinstance(fun, str) and len(names) == 1 else values
