"""Taking out of an error whatever may have come from pillar, secret or not."""

import re
from typing import Any

from saltern.secrecy import MASK
from saltern.secrecy.names import values_of

_TELLING_LENGTH = 6
_QUOTED = re.compile(r"""(?<!\w)(['"])(.*?)\1(?!\w)""")
_TYPE = re.compile(r"\w+ object")  # as in: 'dict object' has no attribute
_NAME = re.compile(r"[\w./:-]*")
_ENCODED = re.compile(r"(?=[A-Za-z]*\d|[a-z\d]*[A-Z])[A-Za-z\d]{12}")


def without_pillar(text: str, pillar: Any) -> str:
    """A template may have cut or encoded a value, so only plain names stay in quotes."""
    values = set(values_of(pillar))
    for value in sorted(values, key=len, reverse=True):
        if len(value) >= _TELLING_LENGTH:
            text = re.sub(re.escape(value), MASK, text, flags=re.IGNORECASE)
    everything = "\n".join(values).casefold()

    def hide(quote: re.Match[str]) -> str:
        name, size = quote[2], _TELLING_LENGTH
        pieces = (name[at : at + size].casefold() for at in range(len(name) - size + 1))
        is_plain = _NAME.fullmatch(name) and not _ENCODED.search(name) and name not in values
        if _TYPE.fullmatch(name) or (is_plain and not any(each in everything for each in pieces)):
            return quote[0]
        return f"'{MASK}'"

    return _QUOTED.sub(hide, text)
