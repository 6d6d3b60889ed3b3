"""apt's two formats for sources, edited so that everything else in a file stays as it is."""

import re
from collections.abc import Iterator, Mapping
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

_LINE = re.compile(
    r"[ \t]*(?P<off>#*)[ \t]*(?P<type>deb|deb-src)[ \t]+(?:\[(?P<options>[^]#\n]*)\][ \t]*)?"
    r"(?P<uri>cdrom:\[[^]\n]*\]\S*|[\w+.-]+:[^\s#]+)[ \t]+(?P<dist>[^\s#]+)(?P<comps>[^#\n]*)"
    r"(?:#(?P<comment>.*))?\n?"
)
_FIELD = r"(?mi)^{}[ \t]*:(.*(?:\n(?:#.*\n)*[ \t].*)*)\n?"
_OPTION_FIELDS = {"arch": "Architectures", "lang": "Languages", "target": "Targets"}
_AXES = ("Types", "URIs", "Suites")


class Source(Struct, frozen=True):
    type: str
    uri: str
    dist: str
    comps: tuple[str, ...] = ()
    options: dict[str, str] = {}  # as in the one-line format: {"arch": "amd64,i386"}
    disabled: bool = False
    comment: str = ""

    @property
    def key(self) -> tuple[str, str, str]:
        """What tells one repository from another. Launchpad has changed its address."""
        uri = self.uri.replace("http://ppa.launchpad.net/", "https://ppa.launchpadcontent.net/")
        return self.type, uri.rstrip("/"), self.dist

    @property
    def architectures(self) -> list[str]:
        return [each for each in self.options.get("arch", "").split(",") if each]

    def overlaps(self, other: "Source") -> bool:
        shares = not self.comps or not other.comps or bool({*self.comps} & {*other.comps})
        return self.key == other.key and shares

    def means(self, other: "Source") -> bool:
        return self._meaning() == other._meaning()

    def _meaning(self) -> tuple[object, ...]:
        options = {key: set(value.split(",")) for key, value in self.options.items()}
        return self.key, set(self.comps), options, self.disabled, self.comment

    def line(self) -> str:
        options = " ".join(f"{key}={value}" for key, value in self.options.items())
        words = ["#" * self.disabled, self.type, options and f"[{options}]", self.uri, self.dist]
        return " ".join(filter(None, [*words, *self.comps, self.comment and f"# {self.comment}"]))


def parse_line(line: str) -> Source | None:
    found = _LINE.fullmatch(line)
    if not found:
        return None
    pairs = (word.partition("=") for word in (found["options"] or "").split())
    return Source(
        found["type"],
        found["uri"],
        found["dist"],
        comps=tuple(found["comps"].split()),
        options={key: value for key, _, value in pairs},
        disabled=bool(found["off"]),
        comment=(found["comment"] or "").strip(),
    )


class OneLineFile:
    def __init__(self, text: str) -> None:
        self._lines = re.findall(r".*\n|.+", text)

    def text(self) -> str:
        return "".join(self._lines)

    def sources(self) -> list[Source]:
        return list(filter(None, map(parse_line, self._lines)))

    def adopt(self, old: Source | None, new: Source) -> Source:
        """What putting `new` in the place of `old` would leave."""
        return replace(new, comment=new.comment or (old.comment if old else ""))

    def add(self, source: Source) -> None:
        self._lines = [*map(_ended, self._lines), f"{source.line()}\n"]

    def swap(self, old: Source, new: Source | None) -> None:
        index = list(map(parse_line, self._lines)).index(old)
        self._lines[index : index + 1] = [f"{new.line()}\n"] if new else []


class Deb822File:
    """A stanza stands for every combination of its types, URIs and suites."""

    def __init__(self, text: str) -> None:
        self._blocks = re.split(r"(?m)((?:^[ \t\r]*\n)+)", text)  # stanzas, and the gaps between

    def text(self) -> str:
        return "".join(self._blocks)

    def sources(self) -> list[Source]:
        return [source for block in self._blocks for source in _expand(block)]

    def adopt(self, old: Source | None, new: Source) -> Source:
        """Fields that a line does not mention stay, since it cannot express them all."""
        return replace(new, options=(old.options if old else {}) | new.options, comment="")

    def add(self, source: Source) -> None:
        text = self.text()
        gap = "" if not text.strip() or text.endswith("\n\n") else "\n"
        heading = f"# {source.comment}\n" if source.comment else ""
        self._blocks = [_ended(text), gap, _with_fields(heading, _fields(source))]

    def swap(self, old: Source, new: Source | None) -> None:
        index = next(i for i, block in enumerate(self._blocks) if old in _expand(block))
        stanza, parts = _ended(self._blocks[index]), []
        comments = "".join(re.findall(r"(?m)^#.*\n", stanza))
        # Split off the other combinations, one axis at a time.
        for axis, own in zip(_AXES, (old.type, old.uri, old.dist), strict=True):
            if others := [word for word in _words(stanza, axis) if word != own]:
                parts.append(_with_fields(stanza, {axis: " ".join(others)}))
                stanza = re.sub(r"(?m)^#.*\n", "", _with_fields(stanza, {axis: own}))
        if new:
            before = _fields(old)
            changed = {key: v for key, v in _fields(new).items() if v != before.get(key)}
            parts.append(_with_fields(stanza, changed))
        self._blocks[index] = "\n".join(parts) or comments


SourcesFile = OneLineFile | Deb822File


def parse_file(path: str, text: str) -> SourcesFile:
    return Deb822File(text) if path.endswith(".sources") else OneLineFile(text)


def _expand(stanza: str) -> Iterator[Source]:
    options = {}
    for field in re.findall(r"(?m)^([A-Za-z][\w-]*)[ \t]*:", stanza):
        if field.lower() not in ("types", "uris", "suites", "components", "enabled"):
            names = {name.lower(): option for option, name in _OPTION_FIELDS.items()}
            options[names.get(field.lower(), field.lower())] = ",".join(_words(stanza, field))
    disabled = "".join(_words(stanza, "Enabled")).lower() in ("no", "false", "off", "0", "disable")
    comps = tuple(_words(stanza, "Components"))
    for kind, uri, suite in product(*(_words(stanza, axis) for axis in _AXES)):
        yield Source(kind, uri, suite, comps, options, disabled)


def _words(stanza: str, field: str) -> list[str]:
    found = re.search(_FIELD.format(re.escape(field)), stanza)
    return re.sub(r"\n#.*", "", found[1]).split() if found else []


def _fields(source: Source) -> dict[str, str]:
    fields = dict(zip(_AXES, (source.type, source.uri, source.dist), strict=True))
    fields["Components"] = " ".join(source.comps)
    for option, value in source.options.items():
        name = option.rstrip("+-")
        suffix = {"+": "-Add", "-": "-Remove"}.get(option[len(name) :], "")
        fields[_OPTION_FIELDS.get(name, name.title()) + suffix] = value.replace(",", " ")
    return fields | {"Enabled": "no" if source.disabled else ""}


def _with_fields(stanza: str, fields: Mapping[str, str]) -> str:
    """An empty value removes its field."""
    for field, value in fields.items():
        found = re.search(_FIELD.format(re.escape(field)), stanza)
        start, end = found.span() if found else (len(stanza), len(stanza))
        stanza = stanza[:start] + (f"{field}: {value}\n" if value else "") + stanza[end:]
    return stanza


def _ended(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"
