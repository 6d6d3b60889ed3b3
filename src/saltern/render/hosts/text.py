"""Which characters of which texts a host chose."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from saltern.config import MasterConfig
from saltern.errors import RenderError
from saltern.registry import Context

# What can be syntax in YAML, Jinja, a shell, a glob or a path.
_SYNTAX = re.compile(r"[^\w./-]+|\A-|-\Z|\.\.+|\A(?i:include)\Z")
# Each source is masked by its own private-use character, so that an error can name it.
_FIRST_MARK, _MARKS = 0xE000, 6400
_MARK = "[\ue000-\uf8ff]"  # compiling it takes a millisecond, so that waits for its use


class HostTextError(RenderError):
    """It names the grain or field and quotes no data, so the host may see it."""


class HostText:
    """For one job. Texts are known by value, so they stay plain `str` wherever they go."""

    def __init__(self) -> None:
        self.is_active = False  # until then there is nothing to follow
        self._masks: dict[str | bytes, str] = {}
        self._sources: dict[str, str] = {}  # mark -> such as "the grain 'role'"
        self._received: list[tuple[str, str]] = []  # every text, with its source
        self._mappings: dict[int, tuple[Any, str]] = {}  # by id, which holding it keeps unique
        self.printed_mappings: list[tuple[Any, str]] = []

    def receive(self, value: Any, source: str) -> None:
        """Note that all of `value` is a host's."""
        pending = [value]
        while pending:
            item = pending.pop()
            if isinstance(item, str):
                self._received.append((item, source))
                if _SYNTAX.search(item):
                    self.add(item, mask_all(item, self.mark_for(source)))
            elif isinstance(item, bytes):
                self._masks[item], self.is_active = self.mark_for(source), True
            elif isinstance(item, dict):
                self._mappings[id(item)], self.is_active = (item, source), True
                pending += [*item, *item.values()]
            elif isinstance(item, list | tuple):
                pending += item

    def receive_fields(self, data: Any, kind: str, depth: int = 2, path: str = "") -> None:
        """As `receive`, with the fields of the upper levels named one by one."""
        source = f"{kind} '{path:.100}'" if path else kind
        if not depth or not isinstance(data, dict):
            self.receive(data, source)
            return
        self._mappings[id(data)], self.is_active = (data, source), True
        for key, value in data.items():
            self.receive(key, source)
            self.receive_fields(value, kind, depth - 1, f"{path}:{key}" if path else str(key))

    def add(self, text: str, masked: str) -> None:
        if masked == text:
            return
        known = self._masks.get(text, masked)
        if known != masked:  # a character is a host's if it is so in either
            triples = zip(text, known, masked, strict=True)
            masked = "".join(old if new == real else new for real, old, new in triples)
        self._masks[text], self.is_active = masked, True

    def masked(self, text: str) -> str:
        return self._masks.get(text, text)

    def masks(self) -> list[tuple[str, str]]:
        """Each text that holds a host's punctuation, with its masked copy."""
        return [(text, masked) for text, masked in self._masks.items() if isinstance(text, str)]

    def mark_for(self, source: str) -> str:
        import zlib

        mark = chr(_FIRST_MARK + zlib.crc32(source.encode(errors="replace")) % _MARKS)
        self._sources.setdefault(mark, source)
        return mark

    def mark_in(self, value: Any) -> str:
        """The mark of a source whose punctuation is somewhere in `value`; "" if there is none."""
        for text in texts_in(value):
            if found := re.search(_MARK, self._masks.get(text, "")):
                return found[0]
        return ""

    def mark_of_mapping(self, value: Any) -> str:
        known = self._mappings.get(id(value))
        return self.mark_for(known[1]) if known else ""

    def source_containing(self, part: str) -> str | None:
        return next((source for text, source in self._received if part in text), None)

    def join(self, texts: list[str], masks: Iterable[str]) -> str:
        joined = "".join(texts)
        self.add(joined, "".join(masks))
        return joined

    def positions(self, text: str) -> list[int]:
        """Where the characters that a host chose are."""
        marks = re.finditer(_MARK, self._masks.get(text, ""))
        return [mark.start() for mark in marks if mark[0] != text[mark.start()]]

    def refuse(self, text: str, characters: str, effect: str, file: str) -> None:
        """Raise if a host put any of these characters in `text`."""
        for at in self.positions(text):
            if text[at] in characters:
                raise self.error(self.masked(text)[at], effect, file)

    def refuse_in_name(self, name: str, file: str) -> None:
        """A file's name must not become a glob, or lead to another folder."""
        self.refuse(name, "*?[.", "choose other files than the one that it names", file)

    def error(self, mark: str, effect: str, file: str) -> HostTextError:
        source = self._sources.get(mark, "text from a host")
        return HostTextError(f"{source} must stay a value, but here it would {effect}", file)


def host_text(ctx: Context) -> HostText | None:
    """None on a minion, which may do with its own renders as it likes."""
    return ctx.shared(_new) if isinstance(ctx.config, MasterConfig) else None


def _new(ctx: Context) -> HostText:
    return HostText()


def mask_all(text: str, mark: str) -> str:
    return _SYNTAX.sub(lambda found: mark * len(found[0]), text)


def texts_in(value: Any) -> Iterator[str | bytes]:
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, str | bytes):
            yield item
        elif isinstance(item, dict | list | tuple | set) and id(item) not in seen:
            seen.add(id(item))
            pending += [*item, *item.values()] if isinstance(item, dict) else item
