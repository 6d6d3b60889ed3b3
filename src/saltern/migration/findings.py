"""Something that keeps a host from moving."""

import re
from collections.abc import Iterator
from typing import Literal, get_args

from msgspec import Struct

from saltern.registry.published import extension_hint

Lack = Literal["function", "state", "argument", "provider", "renderer", "import"]
Fault = Literal["setting", "pillar", "compile", "low state", "file"]

# Rendering turns every error into text, so this is how its cause is known afterwards.
_CAUSES: dict[Lack, str] = {
    "import": r"Saltern does not provide '([\w.]+)'",
    "renderer": r"the renderer '(\w+)' is not available",
    "function": r"'(\w+\.\w+)' is not available",
}


class Finding(Struct, frozen=True):
    kind: Lack | Fault
    subject: str
    detail: str = ""  # one example, since hosts with the same cause may differ in it

    @property
    def cause(self) -> str:
        return f"{self.kind} {self.subject}"

    @property
    def is_lack(self) -> bool:
        return self.kind in get_args(Lack)


def missing_function(kind: Lack, name: str) -> Finding:
    return Finding(kind, name, extension_hint(name).strip())


def lacks_named_in(error: str) -> Iterator[Finding]:
    """What an error says that Saltern lacks. A failed import explains a missing function."""
    for kind, pattern in _CAUSES.items():
        if names := re.findall(pattern, error):
            for name in dict.fromkeys(names):
                yield missing_function(kind, name) if kind == "function" else Finding(kind, name)
            return


def declines_to_load(error: str) -> bool:
    """Such a module is installed, and may well load on a host that has its program."""
    return "declined to load" in error
