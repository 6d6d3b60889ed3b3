"""Hiding decrypted values in what is logged, shown or stored."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

MASK = "**********"
MIN_LENGTH = 6  # hiding every "yes" and "8080" would garble the text and reveal the secret


def redact(value: T, secrets: Iterable[str]) -> T:
    """Return `value` with each secret masked, in text at any depth. `value` is not changed."""
    return Redactor(secrets).data(value)


class Redactor:
    """As `redact`, prepared once for many values."""

    def __init__(self, secrets: Iterable[str]) -> None:
        forms = {form for secret in secrets for form in _forms(secret)}
        self._forms = [form for form in forms if len(form) >= MIN_LENGTH]

    def text(self, text: str) -> str:
        spans = sorted(
            (found.start(), found.start() + len(form))
            for form in self._forms
            if form in text
            for found in re.finditer(f"(?={re.escape(form)})", text)
        )
        pieces, done = [], 0
        for start, end in spans:  # they may overlap, and no part of either may be left
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def data(self, value: T) -> T:
        redacted: T = self._walk(value) if self._forms else value
        return redacted

    def _walk(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, bytes):
            text = self.text(value.decode(errors="surrogateescape"))
            return text.encode(errors="surrogateescape")
        if isinstance(value, dict):
            return self._mapping(value)
        if isinstance(value, list | tuple | set):
            items = list(map(self._walk, value))
            return tuple(items) if isinstance(value, tuple) else items
        if type(value) in (int, float) and str(value) in self._forms:
            return MASK  # YAML made a number of it
        return value

    def _mapping(self, mapping: dict[Any, Any]) -> dict[Any, Any]:
        redacted: dict[Any, Any] = {}
        for key, item in mapping.items():
            shown = self._walk(key)
            while shown != key and (shown in redacted or shown in mapping):
                # Two states whose names differ only in a secret are still two states.
                shown = (
                    shown.replace(MASK, MASK + "*", 1) if isinstance(shown, str) else repr(shown)
                )
            redacted[shown] = self._walk(item)
        return redacted


def _forms(secret: str) -> Iterator[str]:
    """The ways a secret shows up: whole, line by line as in a diff, and quoted."""
    import json

    for text in (secret.strip(), *(line.strip() for line in secret.splitlines())):
        yield from (text, repr(text)[1:-1], json.dumps(text)[1:-1], text.replace("'", "''"))
        yield text.replace("'", "'\"'\"'")
