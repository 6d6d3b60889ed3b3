"""The text of an authorized_keys file."""

import re
from collections.abc import Collection, Iterable
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.modules.file.edits.text import split_lines, terminated
from saltern.modules.ssh.keys import KEY_TYPE, is_key, key_type, require_key

# No possessive quantifier: on a group it matches wrongly in Python 3.11.2, which Debian 12 has.
_QUOTED = r'"(?:\\"|\\(?!")|[^"\\])*"'
_OPTIONS = re.compile(rf'(?:[^\s"]|{_QUOTED})+')
_OPTION = re.compile(rf'(?:[^,"]|{_QUOTED})+')
_LINE = re.compile(rf"(?:({_OPTIONS.pattern})\s+)??({KEY_TYPE})\s+(\S+)(?:\s+(.*))?")

KeyStatus = Literal["add", "update", "exists"]


class AuthorizedKey(Struct, frozen=True):
    key: str
    enc: str
    comment: str
    options: str

    def line(self) -> str:
        return f"{self.options} {self.enc} {self.key} {self.comment}\n".lstrip()

    def option_list(self) -> list[str]:
        return _OPTION.findall(self.options)


def make_key(key: str, enc: str, comment: Any, options: Any) -> AuthorizedKey:
    """A key from a user's arguments, none of which can smuggle in another."""
    joined = one_line(",".join(str(each).strip() for each in as_list(options)), "options")
    if joined and (joined.startswith("#") or not _OPTIONS.fullmatch(joined)):
        raise ArgumentError(f"Invalid options {joined!r}: a space must be inside double quotes")
    words = one_line(str(comment or "").strip(), "the key's comment").split()
    return AuthorizedKey(require_key(key), key_type(enc), " ".join(words), joined)


def split_name(name: str, enc: str, comment: Any, options: Any) -> tuple[str, str, Any, Any]:
    """Read a whole line, or a bare key and its comment, over the other arguments."""
    name = one_line(name.strip(), "the key")
    if whole := _LINE.fullmatch(name):
        return whole[3], whole[2], whole[4] or comment, whole[1] or options
    key, _, rest = name.partition(" ")
    return key, enc, rest or comment, options


@lru_cache(maxsize=4096)  # a state asks about each of its keys in turn
def parse_line(line: str) -> AuthorizedKey | None:
    line = line.strip()
    found = None if line.startswith("#") else _LINE.fullmatch(line)
    if not found or not is_key(found[3]):
        return None
    return AuthorizedKey(found[3], found[2], " ".join((found[4] or "").split()), found[1] or "")


def parse_keys(text: str) -> list[AuthorizedKey]:
    return list(filter(None, map(parse_line, split_lines(text))))


def key_status(text: str, wanted: AuthorizedKey) -> KeyStatus:
    """Every line with the key must agree, or one without the wanted limits would let it in."""
    held = {each for each in parse_keys(text) if each.key == wanted.key}
    return "exists" if held == {wanted} else "update" if held else "add"


def with_keys(text: str, keys: Iterable[AuthorizedKey]) -> str:
    for wanted in keys:
        match key_status(text, wanted):
            case "add":
                text = terminated(text) + wanted.line()
            case "update":
                lines = split_lines(text)
                text = "".join(wanted.line() if _key_in(n) == wanted.key else n for n in lines)
    return text


def without_keys(text: str, keys: Collection[str]) -> str:
    return "".join(line for line in split_lines(text) if _key_in(line) not in keys)


def _key_in(line: str) -> str | None:
    found = parse_line(line)
    return found.key if found else None
