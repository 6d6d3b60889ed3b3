"""An INI file's sections, options and comments, in their order.

It is written back in Salt's layout: `key = value` without indentation, and one empty line before
each section. Sections that share a name stay apart, but read as one in which the last value wins.
"""

import re
from collections.abc import Mapping
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.edits.text import QuotingError, indentation

# A name may hold brackets if only a comment follows it.
_HEADER = re.compile(r"\[(.+?)\]\s*(?:[#;].*)?|\[([^]\n]+)\].*")


class _Line(Struct):
    text: str  # an option's value, with its further lines; any other line as it stands
    key: str | None = None
    verbatim: str | None = None  # set for an option that must keep its spacing

    @property
    def value(self) -> str:
        first, *rest = self.text.split("\n")
        return "\n".join([first, *(line for line in rest if not _is_comment(line))]).rstrip()

    @property
    def is_unfinished(self) -> bool:
        """Whether the value looks like one of several lines."""
        return "\n" in self.text or self.text.rstrip()[-1:] in ("", ",", "[", "{", "\\")


class _Section(Struct):
    name: str | None
    header: str = ""
    lines: list[_Line] = []

    def options(self) -> dict[str, str]:
        return {line.key: line.value for line in self.lines if line.key is not None}


class IniDocument:
    """Options that come before any section are in the section None."""

    def __init__(self, text: str, separator: str = "=") -> None:
        if not separator:
            raise ArgumentError("The separator cannot be empty")
        self._separator = separator.strip() or separator[0]
        self._option = re.compile(rf"\s*(\S.*?)\s*{re.escape(self._separator)}\s*(.*)")
        self._sections = self._parse(text)

    def _parse(self, text: str) -> list[_Section]:
        sections = [_Section(None)]
        gap: list[str] = []  # comments and empty lines since the last other line
        last: _Line | None = None  # the option that a further line would belong to
        depth = 0  # and its indentation
        for line in text.split("\n"):
            if not line.strip() or _is_comment(line):
                gap.append(line)
                continue
            indent = len(indentation(line).expandtabs(4))
            if last and self._continues(last, line, indent > depth, bool(gap)):
                last.text = "\n".join([last.text, *gap, line])
                last.verbatim = last.verbatim and "\n".join([last.verbatim, *gap, line])
                gap = []
                continue
            lines = sections[-1].lines
            lines += [_Line(each if each.strip() else "") for each in gap]
            after_backslash = last is not None and last.text.endswith("\\")
            gap, last = [], None
            if (name := self._section_name(line)) is not None:
                sections.append(_Section(name, line.strip()))
            elif found := self._option.match(line):
                # After a backslash, some programs read this line as part of the previous value.
                verbatim = line.lstrip() if after_backslash else None
                lines.append(last := _Line(found[2], found[1], verbatim))
                depth = indent
            else:  # options lose their indentation, so a line that kept it would join them
                lines.append(_Line(line.lstrip()))
        sections[-1].lines += [_Line(each if each.strip() else "") for each in gap]
        for section in sections:
            filled = [n for n, each in enumerate(section.lines) if each.key or each.text]
            section.lines = section.lines[filled[0] : filled[-1] + 1] if filled else []
        return sections

    def _continues(self, option: _Line, line: str, is_deeper: bool, after_gap: bool) -> bool:
        is_header, is_option = self._section_name(line) is not None, self._option.match(line)
        if not is_deeper:
            return option.text.endswith("\\") and not (after_gap or is_header or is_option)
        if is_header:
            return option.is_unfinished and not after_gap
        return option.is_unfinished or not (after_gap and is_option)

    def _section_name(self, line: str) -> str | None:
        found = _HEADER.fullmatch(line.strip())
        if not found:
            return None
        if found[2] and line.partition("]")[2].lstrip().startswith(self._separator):
            return None  # an option whose name is in brackets
        return (found[1] or found[2]).strip()

    def _named(self, name: str | None) -> list[_Section]:
        return [each for each in self._sections if each.name == (name and name.strip())]

    def section_names(self) -> list[str]:
        return list(dict.fromkeys(each.name for each in self._sections if each.name is not None))

    def options(self, section: str | None) -> dict[str, str]:
        return {k: v for each in self._named(section) for k, v in each.options().items()}

    def update(self, sections: Any) -> dict[str, Any]:
        """Set `{section: {key: value}}` and top-level `{key: value}`; return Salt's changes."""
        changes: dict[str, Any] = {}
        for name, body in as_mapping(sections).items():
            if not isinstance(body, Mapping):
                changes |= self._set(None, {name: body})
            elif not self._named(name):
                if self._section_name(f"[{name}]") != name:
                    raise ArgumentError(f"{name!r} cannot be the name of an INI section")
                self._sections.append(_Section(name, f"[{name}]"))
                self._set(name, body)
                changes[name] = {"before": None, "after": self.options(name)}
            elif changed := self._set(name, body):
                changes[name] = changed
        return changes

    def remove_option(self, section: str | None, key: str) -> str | None:
        value = self.options(section).get(key)
        for each in self._named(section):
            each.lines = [line for line in each.lines if line.key != key]
        return value

    def remove_section(self, section: str) -> dict[str, str] | None:
        options, copies = self.options(section), self._named(section)
        self._sections = [each for each in self._sections if each not in copies]
        return options if copies else None

    def dump(self, no_spaces: bool = False) -> str:
        bare = no_spaces or self._separator.isspace()
        separator = self._separator if bare else f" {self._separator} "
        blocks = []
        for section in self._sections:
            lines = [section.header] if section.header else []
            lines += [
                line.verbatim or (f"{line.key}{separator}{line.text}" if line.key else line.text)
                for line in section.lines
            ]
            blocks.append("".join(f"{line}\n" for line in lines))
        return "\n".join(filter(None, blocks))

    def _set(self, section: str | None, options: Mapping[Any, Any]) -> dict[str, Any]:
        changes, before = {}, self.options(section)
        for key, value in as_mapping(options).items():
            if isinstance(value, Mapping):
                raise ArgumentError(
                    f"Sections cannot nest, but '{key}' in '{section}' is a mapping"
                )
            option = _Line(_as_written(value), key)
            if key not in before or _bare_lines(before[key]) != _bare_lines(option.value):
                self._require_readable(option)
                changes[key] = {"before": before.get(key), "after": option.text}
                for each in self._holders(section, key):
                    self._place(each.lines, option)
        return changes

    def _require_readable(self, option: _Line) -> None:
        top, *others = self._parse(f"{option.key}{self._separator}{option.text}")
        if others or list(top.options()) != [option.key]:
            raise QuotingError(
                "An option cannot be written so that it would be read back",
                f": {option.key!r} or its value looks like a section, a comment or another option",
            )

    def _holders(self, section: str | None, key: str) -> list[_Section]:
        """Which of the sections with this name get a new value."""
        copies = self._named(section)
        holders = [each for each in copies if key in each.options()]
        if len({each.options()[key].strip() for each in holders}) > 1:
            raise CommandError(
                f"Cannot tell which '{key}' to set: the section '{section}' is there "
                f"{len(copies)} times, with different values for it"
            )
        return holders or copies[-1:]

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
    return {str(name).strip(): body for name, body in (sections or {}).items()}


def _as_written(value: Any) -> str:
    """Indent a value's further lines, or they would be read as options of their own."""
    first, *rest = str(value).split("\n")
    return "\n".join([first, *(ln if ln[0] in " \t" else f"    {ln}" for ln in rest if ln.strip())])


def _bare_lines(value: str) -> list[str]:
    """A value's lines without the space around them, which readers drop."""
    return [line.strip() for line in value.split("\n") if line.strip()]


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(("#", ";"))
