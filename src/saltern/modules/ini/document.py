"""An INI file's sections, options and comments, in their order.

It is written back in Salt's layout: `key = value` without indentation, and one empty line before
each section.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError


class _Line(Struct):
    text: str  # an option's value; any other line as it stands
    key: str | None = None


class IniDocument:
    """Options that come before any section are in the section None."""

    def __init__(self, text: str, separator: str = "=") -> None:
        if not separator:
            raise ArgumentError("The separator cannot be empty")
        self._separator = separator.strip() or separator[0]
        self._option = re.compile(rf"\s*(\S.*?)\s*{re.escape(self._separator)}\s*(.*)")
        self._sections: dict[str | None, list[_Line]] = {}
        top, *named = re.split(r"(?m)^\s*\[(.+?)\]\s*$", text)
        for name, body in [(None, top), *zip(named[::2], named[1::2], strict=True)]:
            self._sections.setdefault(name, []).extend(self._parse(body.strip("\n")))

    def _parse(self, body: str) -> list[_Line]:
        lines: list[_Line] = []
        depth = None  # the indentation of the last option
        for text in body.split("\n") if body else ():
            indent = len(text.expandtabs(4)) - len(text.expandtabs(4).lstrip())
            continues = depth is not None and indent > depth and text.strip()
            if text.lstrip().startswith(("#", ";")):
                lines.append(_Line(text))
            elif continues and lines[-1].key is not None:
                lines[-1].text += f"\n{text}"
            elif not continues and (found := self._option.match(text)):
                lines.append(_Line(found[2], found[1]))
                depth = indent
            else:  # options lose their indentation, so one that keeps it would join them
                lines.append(_Line(text if continues else text.lstrip()))
        return lines

    def section_names(self) -> list[str]:
        return [name for name in self._sections if name is not None]

    def options(self, section: str | None) -> dict[str, str]:
        lines = self._sections.get(section, ())
        return {line.key: line.text for line in lines if line.key is not None}

    def update(self, sections: Any) -> dict[str, Any]:
        """Set `{section: {key: value}}` and top-level `{key: value}`; return Salt's changes."""
        changes: dict[str, Any] = {}
        for name, body in as_mapping(sections).items():
            if not isinstance(body, Mapping):
                changes |= self._set(None, {name: body})
            elif name not in self._sections:
                _require_one_line(name, "section")
                self._sections[name] = []
                self._set(name, body)
                changes[name] = {"before": None, "after": self.options(name)}
            elif changed := self._set(name, body):
                changes[name] = changed
        return changes

    def remove_option(self, section: str | None, key: str) -> str | None:
        value = self.options(section).get(key)
        if value is not None:
            self._sections[section] = [ln for ln in self._sections[section] if ln.key != key]
        return value

    def remove_section(self, section: str) -> dict[str, str] | None:
        options = self.options(section)
        return None if self._sections.pop(section, None) is None else options

    def dump(self, no_spaces: bool = False) -> str:
        bare = no_spaces or self._separator.isspace()
        separator = self._separator if bare else f" {self._separator} "
        blocks = (
            ("" if name is None else f"[{name}]\n")
            + "".join(
                f"{ln.key}{separator}{ln.text}\n" if ln.key else f"{ln.text}\n" for ln in lines
            )
            for name, lines in self._sections.items()
        )
        return "\n".join(filter(None, blocks))

    def _set(self, section: str | None, options: Mapping[Any, Any]) -> dict[str, Any]:
        changes, before = {}, self.options(section)
        for key, value in as_mapping(options).items():
            _require_one_line(key, "option")
            if isinstance(value, Mapping):
                raise ArgumentError(
                    f"Sections cannot nest, but '{key}' in '{section}' is a mapping"
                )
            text = _as_written(value)
            # Reading a value drops the space around it, so that space cannot be a difference.
            if key not in before or before[key].strip() != text.strip():
                changes[key] = {"before": before.get(key), "after": text}
                self._place(self._sections[section], _Line(text, key))
        return changes

    def _place(self, lines: list[_Line], option: _Line) -> None:
        """Take the place of the option's old lines, or else of a commented one, or go last."""
        places = [index for index, line in enumerate(lines) if line.key == option.key]
        if not places:
            keys = [self._commented_key(line) for line in lines]
            places = [keys.index(option.key) if option.key in keys else len(lines)]
        for index in reversed(places):
            del lines[index : index + 1]
        lines.insert(places[0], option)

    def _commented_key(self, line: _Line) -> str | None:
        if line.key is not None or not line.text.startswith("#"):
            return None
        found = self._option.match(line.text.lstrip("#"))
        return found[1] if found else None


def as_mapping(sections: Any) -> dict[str, Any]:
    """YAML makes numbers of names like 8080."""
    if not isinstance(sections, Mapping | None):
        raise ArgumentError("'sections' must be a mapping")
    return {str(name): body for name, body in (sections or {}).items()}


def _as_written(value: Any) -> str:
    """Indent a value's further lines, or they would be read as options of their own."""
    first, *rest = str(value).split("\n")
    return "\n".join([first, *(ln if ln[0] in " \t" else f"    {ln}" for ln in rest if ln.strip())])


def _require_one_line(name: str, kind: str) -> None:
    if not name.strip() or "\n" in name:
        raise ArgumentError(f"{name!r} cannot be the name of an INI {kind}")
