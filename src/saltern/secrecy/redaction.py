"""Masking known secrets in text and data."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeVar

from saltern.messages.codec import pack
from saltern.secrecy import MASK
from saltern.secrecy.forms import MIN_LENGTH, forms_of, is_distinctive, is_word
from saltern.secrecy.names import text_of
from saltern.secrecy.searching import Needles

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
        self._needles = Needles([*self._by_head, *self._by_tail])
        self._numbers = any(map(_is_number, self._secrets))  # which packing does not spell out
        self._short = [s.encode(errors="ignore") for s in self._secrets if not is_distinctive(s)]

    def text(self, text: str) -> str:
        pieces, done = [], 0
        for start, end in sorted(self._spans(text)):  # they may overlap, and none may leave a part
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]]) if pieces else text

    def data(self, value: T, is_under_key: bool = False) -> T:
        """`is_under_key` says that all of `value` was found under a secret key."""
        redacted: T = self._walk(value, is_under_key) if self._secrets else value
        return redacted

    def occurs_in(self, value: Any) -> bool:
        if isinstance(value, str):
            return any(self._spans(value))
        return bool(self.data(value) != value)

    def _may_hold_any(self, container: Any) -> bool:
        """Searching it packed is far quicker than walking it."""
        packed = pack(container)
        parts = self._needles.candidates(packed)
        if any(not part.isascii() or part.encode() in packed for part in parts):
            return True
        return self._numbers or any(map(packed.__contains__, self._short))

    def _spans(self, text: str) -> Iterator[tuple[int, int]]:
        hidden_from = len(text) + 1
        for start, end in sorted(self._matches(text), key=lambda span: -span[1]):
            if end >= hidden_from or not _is_in_a_longer_word(text, start, end):
                hidden_from = min(hidden_from, start)
                yield start, end

    def _matches(self, text: str) -> Iterator[tuple[int, int]]:
        for part in self._needles.candidates(text.encode(errors="replace")):
            for start in _places(part, text):
                ends = (_end(form, text, start) for form in self._by_head.get(part, ()))
                yield from ((start, end) for end in ends if end)
                if not (secret := self._by_tail.get(part)):
                    continue
                end = start + len(part)
                while start and secret.endswith(text[start - 1 : end]):
                    start -= 1
                if not start or text.endswith(_ELLIPSES, 0, start):  # its start was cut off
                    yield start, end

    def _walk(self, value: Any, is_under_key: bool) -> Any:
        if isinstance(value, dict | list) and not self._may_hold_any(value):
            return value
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
        return self.text(value) if isinstance(value, str) and len(text) >= MIN_LENGTH else value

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


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdigit()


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
