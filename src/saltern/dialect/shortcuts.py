"""Reading the simplest YAML without PyYAML, whose import is a large part of a command's time.

Each reader takes only a narrow subset whose meaning is certain, and raises `NotSimpleError` for
anything else, mistakes included, so that the real parser decides. `benchmarks/yaml_routes.py`
measures what this saves.
"""

from typing import Any

import msgspec

from saltern.dialect.scalars import read_plain

_INDICATORS = "-?:,[]{}#&*!|>'\"%@`"
_LONGEST_KEY = 1000  # YAML allows 1024 characters
_DEEPEST = 50

Line = tuple[int, str]  # indentation and content


class NotSimpleError(Exception):
    pass


def read_simple(text: str) -> Any:
    """Read a document that is JSON, or nested blocks of one-line scalars and JSON."""
    if not text.replace("\n", "").isprintable():
        raise NotSimpleError
    if text.startswith("{"):
        return _read_json(text)
    stripped = ((line, line.lstrip(" ")) for line in reversed(text.split("\n")))
    lines = [
        (len(line) - len(content), _without_comment(content).rstrip(" "))
        for line, content in stripped
        if content and content[0] != "#"
    ]
    if lines and lines[-1] == (0, "---"):
        lines.pop()
    value = _read_block(lines, 0) if lines else None
    if lines:
        raise NotSimpleError
    return value


def is_plain(word: str) -> bool:
    """Whether `word` is certainly a single unquoted scalar."""
    return (
        word.isprintable()
        and word[:1] not in _INDICATORS + " "
        and not word.startswith("...")
        and not word.endswith((":", " "))
        and ": " not in word
        and " #" not in word
    )


def _without_comment(line: str) -> str:
    """After a quote, a `#` may be part of a text."""
    start = line.partition(" #")[0]
    return line if "'" in start or '"' in start else start


def _read_block(lines: list[Line], depth: int) -> Any:
    """Take one list or mapping off the end of `lines`, which are in reverse order."""
    indent = lines[-1][0]
    items = []
    while lines and lines[-1][0] == indent and lines[-1][1].startswith("- "):
        item = lines.pop()[1][2:]
        if ": " in f"{item} " and not item.startswith("- "):  # a mapping begins on this line
            lines.append((indent + 2, item))
            items.append(_read_block(lines, depth + 1))
        else:
            items.append(_read_scalar(item))
    if items:
        return items
    mapping: dict[Any, Any] = {}
    while lines and lines[-1][0] == indent:
        word, colon, rest = (lines.pop()[1] + " ").partition(": ")
        key = _read_scalar(word)
        if not colon or key in mapping or word == "<<" or depth > _DEEPEST:
            raise NotSimpleError
        if rest:
            rest = rest.strip(" ")
            mapping[key] = (_read_json if rest.startswith(("{", "[")) else _read_scalar)(rest)
        elif lines and (lines[-1][0] + lines[-1][1].startswith("- ")) > indent:
            mapping[key] = _read_block(lines, depth + 1)
        else:
            mapping[key] = None
    return mapping


def _read_scalar(word: str) -> Any:
    if len(word) < _LONGEST_KEY:
        if is_plain(word):
            return read_plain(word)
        quote, inner = word[:1], word[1:-1]
        quoted = len(word) > 1 and quote in "'\"" and word[-1] == quote
        if quoted and quote not in inner and "\\" not in inner:
            return inner
    raise NotSimpleError


def _read_json(text: str) -> Any:
    if "\\" in text or text.count("{") + text.count("[") > _DEEPEST:
        raise NotSimpleError
    if any(len(part) > _LONGEST_KEY for part in text.split('"')):
        raise NotSimpleError
    try:
        # YAML reads 1e3 as text, so numbers with a fraction or an exponent go its way.
        value = msgspec.json.Decoder(float_hook=read_plain).decode(text)
    except msgspec.DecodeError:
        raise NotSimpleError from None
    # A repeated key, or one that is set apart from its colon, shows as a difference here.
    canonical = msgspec.json.encode(value).decode()
    if canonical.count('":') != text.count('":') or _squeeze(canonical) != _squeeze(text):
        raise NotSimpleError
    return value


def _squeeze(text: str) -> str:
    return "".join(text.split())
