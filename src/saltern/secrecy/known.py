"""The secrets that one job, or one pillar render, has come across."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakSet

from saltern import logs
from saltern.config import Config
from saltern.messages.codec import pack, unpack_value
from saltern.secrecy import MASK
from saltern.secrecy.names import secret_names, text_of, values_of

if TYPE_CHECKING:
    from saltern.messages.jobs import Result
    from saltern.secrecy.redaction import Redactor

T = TypeVar("T")


class Secrets:
    """A value is secret if it was decrypted, came from a secret store, or stands under a key
    whose name says so. Whatever is added here is hidden in this process's log at once.
    """

    def __init__(self, config: Config) -> None:
        self.names = secret_names(config)
        self.values: set[str] = set()
        self.decrypted: set[str] = set()  # those that no state run shows, even to its caller
        self.uses = 0  # grows whenever a render or a state uses a secret
        self._kept_changes: dict[bytes, Any] = {}  # by the real changes, packed
        self._kept_texts: dict[str, str] = {}
        self._redactor: Redactor | None = None

    def __bool__(self) -> bool:
        return bool(self.values or self._kept_changes or self._kept_texts)

    def add(self, values: Iterable[str]) -> None:
        if new := set(values) - self.values:
            self.values, self._redactor = self.values | new, None  # other threads may be logging
            if not _IN_USE:
                logs.censor(_hide_in_log)
            _IN_USE.add(self)

    def add_named(self, data: Any) -> None:
        """Add what `data` holds under secret keys."""
        self.add(self.names.values_in(data))

    def add_fetched(self, data: Any) -> None:
        """Add all that a secret store gave."""
        self.uses += 1
        self.add(values_of(data))

    def add_decrypted(self, data: Any) -> None:
        self.add_fetched(data)
        self.decrypted.update(values_of(data))

    def note_read(self, key: object, value: Any) -> None:
        """Count a use, if what a template found under `key` is a secret or a collection of them."""
        if not isinstance(value, (dict, list)):
            if (text := text_of(value)) in self.values:
                self.uses += key in self.names or self._is_telling(text)
        elif key in self.names:
            self.uses += not self.values.isdisjoint(values_of(value))
        elif isinstance(value, list):
            self.uses += any(map(self._is_telling, self.values.intersection(map(text_of, value))))

    def _is_telling(self, secret: str) -> bool:
        """Under another key, a `root` or a `1` is that key's own value."""
        from saltern.secrecy.forms import is_distinctive

        return secret in self.decrypted or is_distinctive(secret)

    def keep_instead(self, real: Any, kept: Any) -> None:
        """Wherever a whole text or a state's `changes` are stored, `kept` stands for them."""
        if isinstance(real, str):
            self._kept_texts[real] = kept
        else:
            self._kept_changes[pack(real)] = kept

    def within(self, value: Any) -> list[str]:
        """The parts of `value` that are secret, for another node that is given `value`."""
        return sorted(set(hidden_parts(value, self.redactor.data(value)))) if self.values else []

    def learn(self, real: Any, kept: Any) -> None:
        """Hide what another node hid: it gave the answer `real`, and stored `kept`."""
        self.add(hidden_parts(real, kept))
        for key, item, kept_item in _differences(real, kept):
            if key == "changes" or (isinstance(item, str) and kept_item != MASK):
                self.keep_instead(item, kept_item)

    def learn_from(self, result: "Result") -> None:
        if result.kept:
            self.learn(unpack_value(result.value), unpack_value(result.kept))

    @property
    def redactor(self) -> "Redactor":
        if (redactor := self._redactor) is None:
            from saltern.secrecy.redaction import Redactor

            redactor = self._redactor = Redactor(self.values, self.names)
        return redactor

    def redact(self, value: T, is_under_key: bool = False) -> T:
        """The copy of `value` that may be stored or broadcast."""
        if self._kept_changes or self._kept_texts:
            value = self._substitute(value)
        return self.redactor.data(value, is_under_key) if self.values else value

    def kept_text(self, text: Any) -> Any:
        return self._kept_texts.get(text, text) if isinstance(text, str) else text

    def occur_in(self, value: Any) -> bool:
        return bool(self.values) and self.redactor.occurs_in(value)

    def _substitute(self, value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [self._substitute(item) for item in value]
        if not isinstance(value, dict):
            return self.kept_text(value)
        if (changes := value.get("changes")) and pack(changes) in self._kept_changes:
            value = value | {"changes": self._kept_changes[pack(changes)]}
        return {key: self._substitute(item) for key, item in value.items()}


def _differences(real: Any, kept: Any, key: Any = None) -> Iterator[tuple[Any, Any, Any]]:
    """Each key, item and kept item, at any depth, where the two differ."""
    if real == kept:
        return
    yield key, real, kept
    if isinstance(real, dict) and isinstance(kept, dict) and len(real) == len(kept):
        for (name, item), (kept_name, kept_item) in zip(real.items(), kept.items(), strict=True):
            yield from _differences(name, kept_name)
            yield from _differences(item, kept_item, name)
    elif isinstance(real, list | tuple) and isinstance(kept, list | tuple):
        for item, kept_item in zip(real, kept, strict=False):
            yield from _differences(item, kept_item)


def hidden_parts(real: Any, kept: Any) -> Iterator[str]:
    """The texts in `real` that masks stand for in `kept`."""
    for _, item, kept_item in _differences(real, kept):
        yield from _masked_parts(text_of(item), text_of(kept_item))


def _masked_parts(real: str, kept: str) -> list[str]:
    """The parts of `real` that masks stand for in `kept`."""
    if MASK not in kept:
        return []
    first, *others = kept.split(MASK)
    parts, done = [], len(first)
    for number, shown in enumerate(others, 1):
        end = len(real) - len(shown) if number == len(others) else real.find(shown, done + 1)
        parts.append(real[done:end])
        done = end + len(shown)
    return list(filter(None, parts))


_IN_USE: WeakSet[Secrets] = WeakSet()


def _hide_in_log(text: str) -> str:
    for secrets in list(_IN_USE):
        text = secrets.redactor.text(text)
    return text
