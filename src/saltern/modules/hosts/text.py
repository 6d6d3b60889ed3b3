"""The text of a hosts file. An edit touches only the lines of its address."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct, structs

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, one_word
from saltern.modules.file.edits.text import split_lines, terminated


class Entry(Struct, frozen=True):
    ip: str
    names: list[str]
    comment: str = ""

    def line(self) -> str:
        """An address with no name left has no line."""
        note = f"\t\t# {self.comment}" if self.comment else ""
        return f"{self.ip}\t\t{' '.join(self.names)}{note}\n" if self.names else ""


def parse_line(line: str) -> Entry | None:
    fields, _, comment = line.partition("#")
    words = fields.split()
    return Entry(words[0], words[1:], comment.strip()) if words else None


def entries(text: str) -> list[Entry]:
    return list(filter(None, map(parse_line, split_lines(text))))


def describe(text: str) -> dict[str, Any]:
    """Salt's view: addresses, and each comment line under a numbered key."""
    found: dict[str, Any] = {}
    comments = 0
    for line in split_lines(text):
        if entry := parse_line(line):
            known = found.setdefault(entry.ip, {"aliases": []})
            known["aliases"] += entry.names
            known |= {"comment": entry.comment} if entry.comment else {}
        elif line.strip():
            found[f"comment-{comments}"] = [line.strip()]
            comments += 1
    return found


def names_of(text: str, ip: str) -> list[str]:
    return [name for entry in entries(text) if entry.ip == ip for name in entry.names]


def addresses_of(text: str, name: str) -> list[str]:
    return list(dict.fromkeys(entry.ip for entry in entries(text) if name in entry.names))


def split_names(names: Iterable[str]) -> list[str]:
    """Check a user's names. One text may hold several, with spaces between them."""
    return [_host_name(name) for each in names for name in one_line(each, "host name").split()]


def with_name(text: str, ip: str, name: str) -> str:
    if name in names_of(text, ip):
        return text
    new = Entry(read_address(ip), [_host_name(name)])
    lines, own = _lines_of(text, ip)
    if not own:
        return terminated(text) + new.line()
    number, entry = next(iter(own.items()))
    lines[number] = structs.replace(entry, names=entry.names + new.names).line()
    return "".join(lines)


def without_name(text: str, ip: str, name: str) -> str:
    lines, own = _lines_of(text, ip)
    for number, entry in own.items():
        if name in entry.names:
            others = [each for each in entry.names if each != name]
            lines[number] = structs.replace(entry, names=others).line()
    return "".join(lines)


def with_only(text: str, ip: str, names: list[str], comment: str | None = None) -> str:
    """Leave an address one line with these names. It keeps its comment unless one is given."""
    lines, own = _lines_of(text, ip)
    if comment is None:
        comment = next((entry.comment for entry in own.values()), "")
    new = Entry(read_address(ip), list(map(_host_name, names)), read_comment(comment)).line()
    if not own:
        return terminated(text) + new if new else text
    for number in own:
        lines[number] = new if number == min(own) else ""
    return "".join(lines)


def with_comment(text: str, ip: str, comment: str) -> str:
    """Replace the comment that `describe` gives for an address, or put one on its first line."""
    lines, own = _lines_of(text, ip)
    comment = read_comment(comment)
    number = max((n for n in own if own[n].comment), default=min(own, default=None))
    if number is not None and own[number].comment != comment:
        lines[number] = structs.replace(own[number], comment=comment).line()
    return "".join(lines)


def _lines_of(text: str, ip: str) -> tuple[list[str], dict[int, Entry]]:
    """All lines, and by their numbers those of one address."""
    lines = split_lines(text)
    parsed = enumerate(map(parse_line, lines))
    return lines, {number: entry for number, entry in parsed if entry and entry.ip == ip}


def read_address(ip: str) -> str:
    from ipaddress import ip_address

    try:
        ip_address(ip)
    except ValueError:
        raise ArgumentError(f"Invalid IP Address {ip!r}") from None
    return one_word(ip, "IP address", "#")  # `ipaddress` lets anything follow a %


def _host_name(name: str) -> str:
    return one_word(name, "host name", "#")


def read_comment(comment: str) -> str:
    return one_line(comment.strip(), "the comment")
