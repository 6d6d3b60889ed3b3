"""Masking known secrets in text and data."""

import copy
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from itertools import chain
from typing import Any, TypeVar

from saltern.messages.codec import pack
from saltern.secrecy import MASK
from saltern.secrecy.forms import forms_of, is_distinctive, is_word
from saltern.secrecy.names import text_of

T = TypeVar("T")

_HEAD = 8  # a form is looked up by this many of its first characters
_LONG_PART = 16  # so much of a secret is hidden wherever it stands
_ELLIPSES = ("...", "…")
_TAG_JOINT = "_|-"


def redact(value: T, secrets: Iterable[str]) -> T:
    """Return `value` with each secret masked, in text at any depth. `value` is not changed."""
    return Redactor(secrets).data(value)


class Redactor:
    """As `redact`, prepared once for many values.

    A secret too short or common to search for is masked only as the value of one of `keys`.
    """

    def __init__(self, secrets: Iterable[str], keys: Container[object] = ()) -> None:
        self._secrets, self._keys = frozenset(secrets), keys
        self._by_head: dict[str, list[str]] = defaultdict(list)
        for form in {form for secret in self._secrets for form in forms_of(secret)}:
            self._by_head[form[:_HEAD]].append(form)
        self._by_tail = {s[-_LONG_PART:]: s for s in self._secrets if len(s) > 2 * _LONG_PART}
        self._has_others = any(not is_distinctive(s) or s[-1].isdigit() for s in self._secrets)

    def text(self, text: str) -> str:
        if not any(map(text.__contains__, chain(self._by_head, self._by_tail))):
            return text
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):  # they may overlap, and none may leave a part
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]]) if pieces else text

    def data(self, value: T, is_under_key: bool = False) -> T:
        """`is_under_key` says that all of `value` was found under a secret key."""
        narrowed = self._for(value)
        has_work = narrowed._by_head or narrowed._by_tail or self._has_others
        redacted: T = narrowed._walk(value, is_under_key) if has_work else value
        return redacted

    def occurs_in(self, value: Any) -> bool:
        return (
            self.text(value) is not value if isinstance(value, str) else self.data(value) != value
        )

    def _for(self, value: Any) -> "Redactor":
        """One search of the packed value rules most secrets out, which is quicker than walking."""
        if not (self._by_head or self._by_tail):
            return self
        whole, narrowed = pack(value).decode(errors="replace"), copy.copy(self)
        narrowed._by_head = {h: f for h, f in self._by_head.items() if _may_be_in(h, whole)}
        narrowed._by_tail = {t: f for t, f in self._by_tail.items() if _may_be_in(t, whole)}
        return narrowed

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        hidden_from = len(text) + 1
        for start, end in sorted(self._matches(text), key=lambda span: -span[1]):
            if end >= hidden_from or not _is_in_a_longer_word(text, start, end):
                hidden_from = min(hidden_from, start)
                yield start, end

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        for head, forms in self._by_head.items():
            for start in _places(head, text) if head in text else ():
                yield from ((start, end) for form in forms if (end := _end(form, text, start)))
        for tail, secret in self._by_tail.items():
            for start in _places(tail, text) if tail in text else ():
                end = start + len(tail)
                while start and secret.endswith(text[start - 1 : end]):
                    start -= 1
                if not start or text.endswith(_ELLIPSES, 0, start):  # its start was cut off
                    yield start, end

    def _walk(self, value: Any, is_under_key: bool) -> Any:
        if isinstance(value, dict):
            return self._mapping(value, is_under_key)
        if isinstance(value, list | tuple | set):
            items = [self._walk(item, is_under_key) for item in value]
            return tuple(items) if isinstance(value, tuple) else items
        text = value if type(value) is str else text_of(value)
        if text in self._secrets and (is_under_key or is_distinctive(text)):
            return MASK.encode() if isinstance(value, bytes) else MASK
        if isinstance(value, bytes):
            return self.text(text).encode(errors="surrogateescape")
        return self.text(value) if isinstance(value, str) else value

    def _mapping(self, mapping: dict[Any, Any], is_under_key: bool) -> dict[Any, Any]:
        redacted: dict[Any, Any] = {}
        for key, item in mapping.items():
            shown = self._key(key)
            while shown != key and (shown in redacted or shown in mapping):
                # Two states whose names differ only in a secret are still two states.
                shown = (
                    shown.replace(MASK, MASK + "*", 1) if isinstance(shown, str) else repr(shown)
                )
            is_state = isinstance(key, str) and _TAG_JOINT in key
            is_secret = is_under_key or (not is_state and key in self._keys)
            redacted[shown] = self._walk(item, is_secret)
        return redacted

    def _key(self, key: Any) -> Any:
        """Programs find their way by field names, and by a state's module and function."""
        if not isinstance(key, str):
            return self._walk(key, False)
        if (shown := self.text(key)) is key or (key.isidentifier() and self._is_field(key)):
            return key
        if key.count(_TAG_JOINT) < 3:
            return shown
        start, end = key.index(_TAG_JOINT), key.rindex(_TAG_JOINT)
        return key[:start] + self.text(key[start:end]) + key[end:]

    def _is_field(self, key: str) -> bool:
        return all(is_word(key[start:end]) for start, end in self._spans(key))


def _may_be_in(part: str, packed: str) -> bool:
    return part in packed or not part.isascii()  # packing alters bytes that are not UTF-8


def _places(part: str, text: str) -> Iterator[int]:
    start = -1
    while (start := text.find(part, start + 1)) >= 0:
        yield start


def _is_in_a_longer_word(text: str, start: int, end: int) -> bool:
    """A letter may come before it, as in `mysql -pswordfish`."""
    found, before, after = text[start:end], text[start - 1 : start], text[end : end + 1]
    is_longer = before.isdigit() or after.isdigit() if found.isdigit() else after.islower()
    return is_longer and is_word(found)


def _end(form: str, text: str, start: int) -> int:
    """Where `form` ends, or what was not cut off it; 0 if what starts there is something else."""
    if text.startswith(form, start):
        return start + len(form)
    end = matched = 0
    for place in range(start, min(len(text), start + 2 * len(form))):
        if matched < len(form) and text[place] == form[matched]:
            end, matched = place + 1, matched + 1
        elif text[place] not in "\r\n":  # encoders wrap their lines
            break
    is_cut = text.startswith(_ELLIPSES, end)
    is_last = text[end : end + 1] in ("", "\n", "'", '"') and not text[start:end].isalpha()
    return end if matched >= min(_LONG_PART, len(form)) or is_cut or is_last else 0
