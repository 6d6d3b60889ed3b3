"""Building values straight from libyaml's events, with no tree of nodes in between."""

from collections.abc import Callable
from typing import Any

from yaml import MarkedYAMLError
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)
from yaml.reader import ReaderError

from saltern.dialect.merging import copy_data
from saltern.dialect.scalars import WORDS, read_float, read_integer, read_plain
from saltern.errors import YamlError, did_you_mean

MAX_DEPTH = 200
MAX_EXPANSION = 2_000_000  # values that aliases may add to one document
_CHARACTERS_PER_VALUE = 64  # a long text counts as several values

_STANDARD = "tag:yaml.org,2002:"
_UNFINISHED = object()


def build(text: str, file: str, builder: "type[Builder] | None" = None) -> Any:
    """Parse one document. No two parts of the result are the same list or dict."""
    try:
        return (builder or Builder)(text, file).document()
    except MarkedYAMLError as error:
        raise _syntax_error(error, text, file) from None
    except ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        cause = f"the control character U+{error.character:04X} is not allowed"
        if error.character == 0:
            cause += "; if the file is UTF-16, save it as UTF-8"
        raise YamlError(cause, file, line) from None
    except UnicodeError:
        raise YamlError("the text is not valid Unicode", file) from None


class _Plain(dict[str, Any]):
    """The meaning of each unquoted word, worked out once for a document."""

    def __missing__(self, word: str) -> Any:
        value = self[word] = read_plain(word)
        return value


class Builder:
    _copy: Callable[[Any], Any] = staticmethod(copy_data)

    def __init__(self, text: str, file: str) -> None:
        self._text, self._file = text, file
        self._next: Callable[[], Any] = CParser(text).get_event
        self._plain = _Plain()
        self._anchors: dict[str, Any] = {}
        # By id; the value is kept so that its id is not reused.
        self._measures: dict[int, tuple[int, int, object]] = {}
        self._expansion = 0

    def document(self) -> Any:
        self._next()
        if type(self._next()) is StreamEndEvent:
            return None
        value = self._value(self._next(), 0)
        self._next()
        if type(event := self._next()) is not StreamEndEvent:
            raise self._error("a second document starts here, but only one is allowed", event)
        return self._copy(value) if self._expansion else value

    def _value(self, event: Any, depth: int) -> Any:
        kind, anchor = type(event), event.anchor
        if kind is AliasEvent:
            return self._alias(event, depth)
        if anchor:
            self._anchors[anchor] = _UNFINISHED
        if kind is ScalarEvent:
            value = self._plain[event.value] if event.implicit[0] else event.value
        elif depth >= MAX_DEPTH:
            raise self._error(f"the data is nested more than {MAX_DEPTH} levels deep", event)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)
        if event.tag and event.tag != "!":
            value = self._tagged(event, value)
        if anchor:
            self._anchors[anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[Any, Any]:
        # Most of a tree's values pass through this loop, so it reads bare scalars itself.
        next_event, plain = self._next, self._plain
        mapping: dict[Any, Any] = {}
        inherited = None
        while (kind := type(start := next_event())) is not MappingEndEvent:
            if kind is ScalarEvent and start.tag is None and start.anchor is None:
                key = start.value if start.style else plain[start.value]
                if key == "<<" and not start.style:
                    inherited = (inherited or {}) | self._merged(next_event(), depth)
                    continue
            else:
                key = self._key(start, depth)
            if key in mapping:
                raise self._error(f"duplicate key: found conflicting ID '{key}'", start)
            event = next_event()
            if type(event) is ScalarEvent and event.tag is None and event.anchor is None:
                mapping[key] = event.value if event.style else plain[event.value]
            else:
                mapping[key] = self._value(event, depth)
        if inherited:
            return {key: value for key, value in inherited.items() if key not in mapping} | mapping
        return mapping

    def _key(self, event: Any, depth: int) -> Any:
        key = self._value(event, depth)
        if isinstance(key, dict | list | set):
            hint = "; is this a '{{ }}' that Jinja did not render?" if type(key) is dict else ""
            raise self._error(f"a key must be a single value, not a collection{hint}", event)
        return key

    def _merged(self, event: Any, depth: int) -> dict[Any, Any]:
        value = self._value(event, depth)
        merged: dict[Any, Any] = {}
        for source in reversed(value) if type(value) is list else [value]:
            if not isinstance(source, dict):
                raise self._error("'<<' takes a mapping or a list of mappings", event)
            merged |= source
        return merged

    def _alias(self, event: Any, depth: int) -> Any:
        name = event.anchor
        if name not in self._anchors:
            hint = did_you_mean(name, self._anchors) or " Quote a value that starts with '*'."
            raise self._error(f"the alias '*{name}' has no anchor.{hint}", event)
        value = self._anchors[name]
        if value is _UNFINISHED:
            raise self._error(f"the alias '*{name}' is recursive: it is inside its anchor", event)
        size, height, _ = self._measure(value)
        self._expansion += size
        if self._expansion > MAX_EXPANSION:
            raise self._error(f"aliases expand to more than {MAX_EXPANSION:,} values", event)
        if depth + height > MAX_DEPTH:
            raise self._error(f"the data is nested more than {MAX_DEPTH} levels deep", event)
        return value

    def _measure(self, value: Any) -> tuple[int, int, object]:
        """Count a value's parts and levels as if its aliases were expanded, in linear time."""
        if isinstance(value, str | bytes):
            return 1 + len(value) // _CHARACTERS_PER_VALUE, 0, value
        if not isinstance(value, dict | list | set | tuple):
            return 1, 0, value
        if id(value) not in self._measures:
            parts = [*value, *value.values()] if isinstance(value, dict) else value
            measures = [self._measure(part) for part in parts]
            height = 1 + max((each[1] for each in measures), default=0)
            self._measures[id(value)] = 1 + sum(each[0] for each in measures), height, value
        return self._measures[id(value)]

    def _tagged(self, event: Any, value: Any) -> Any:
        name = event.tag.replace(_STANDARD, "!!")
        if type(event) is ScalarEvent:
            value = event.value
        if convert := _TAGS.get((name, type(value))):
            try:
                return convert(value)
            except (ValueError, TypeError, OverflowError):
                pass
        elif all(name != known for known, _ in _TAGS):
            raise self._error(f"the tag '{name}' is not supported", event)
        raise self._error(f"this value is not a valid {name}", event)

    def _error(self, cause: str, event: Any) -> YamlError:
        return YamlError(cause, self._file, event.start_mark.line + 1, self._text)


def _binary(text: str) -> bytes:
    from binascii import a2b_base64

    return a2b_base64(text + "==")  # as in Salt, padding may be left out


def _boolean(text: str) -> bool:
    if not isinstance(value := WORDS.get(text.lower()), bool):
        raise ValueError(text)
    return value


def _pairs(items: list[Any]) -> list[tuple[Any, Any]]:
    if not all(type(item) is dict and len(item) == 1 for item in items):
        raise ValueError(items)
    return [pair for item in items for pair in item.items()]


_TAGS: dict[tuple[str, type], Callable[[Any], Any]] = {
    ("!!str", str): str,
    ("!!python/unicode", str): str,
    ("!!timestamp", str): str,
    ("!!int", str): read_integer,
    ("!!float", str): read_float,
    ("!!bool", str): _boolean,
    ("!!null", str): lambda _: None,
    ("!!binary", str): _binary,
    ("!!seq", list): list,
    ("!!pairs", list): _pairs,
    ("!!omap", list): lambda items: dict(_pairs(items)),
    ("!!omap", dict): dict,
    ("!!map", dict): dict,
    ("!!set", dict): set,
}


def _syntax_error(error: MarkedYAMLError, text: str, file: str) -> YamlError:
    mark, start = error.problem_mark, error.context_mark
    if mark is None:
        return YamlError(str(error), file)
    lines = text.rstrip("\n").split("\n")
    line = min(mark.line + 1, len(lines))
    if "tab character" in str(error.problem) or lines[line - 1].startswith("\t", mark.column):
        return YamlError("a tab character is not allowed here; use spaces", file, line, text)
    cause = str(error.problem)
    if error.context:
        began = f" that starts on line {start.line + 1}" if start and start.line + 1 < line else ""
        cause += f", {error.context}{began}"
    if cause.startswith("mapping values are not allowed"):
        cause += _colon_hint(lines[line - 1][: mark.column])
    return YamlError(cause, file, line, text)


def _colon_hint(before: str) -> str:
    """Explain a colon that YAML did not expect, given what precedes it on its line."""
    if ": " in before:
        return ". Put quotes around a value that holds a colon and a space."
    return ". Does the line before lack its colon, or is this one indented too far?"
