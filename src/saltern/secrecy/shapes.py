"""The secrets that can be told by their own text, whatever key they stand under."""

import re
from collections.abc import Iterator
from typing import Any

from saltern.secrecy.names import values_of

_PRIVATE_KEY = r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----.*?-----END [A-Z ]+-----"
# One that starts as `${PASSWORD}` or `<password>` does is a placeholder.
_URL_PASSWORD = r"://[^\s/:@]*:([^\s/@${<][^\s/@]*)@"


def evident_secrets(data: Any) -> Iterator[str]:
    """Each private key in `data`, and the password of each URL."""
    for text in values_of(data):
        if "PRIVATE KEY" in text:
            yield from re.findall(_PRIVATE_KEY, text)
        if "@" in text and "://" in text:
            from saltern.secrecy.forms import is_distinctive

            yield from filter(is_distinctive, re.findall(_URL_PASSWORD, text))
