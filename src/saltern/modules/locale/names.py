"""The names of locales, and Debian's lists of them."""

import re

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.modules.file.edits.text import split_lines, terminated

_NAME = re.compile(r"(\w+)(?:\.(\w[\w-]*))?(@\w+)?(?: +(\w[\w-]*))?", re.ASCII)


class Locale(Struct, frozen=True):
    """`de_DE.UTF-8@euro UTF-8` in its four parts."""

    base: str
    codeset: str
    modifier: str
    charmap: str

    @property
    def name(self) -> str:
        return self.base + (f".{self.codeset}" if self.codeset else "") + self.modifier

    @property
    def identity(self) -> tuple[str, str, str]:
        """What `en_US.UTF-8` and `en_US.utf8` have in common."""
        return self.base.lower(), self.codeset.lower().replace("-", ""), self.modifier


def parse_locale(text: str) -> Locale | None:
    found = _NAME.fullmatch(text.strip())
    return Locale(*found.groups("")) if found else None


def read_locale(text: str) -> Locale:
    if locale := parse_locale(text):
        return locale
    raise ArgumentError(f"Invalid locale {text!r}: give a name such as en_US.UTF-8")


def find_locale(listing: str, wanted: Locale) -> Locale | None:
    """Look in a list with one on each line."""
    known = filter(None, map(parse_locale, listing.split("\n")))
    return next((each for each in known if each.identity == wanted.identity), None)


def with_locale(text: str, locale: Locale) -> str:
    """Turn a locale on in the text of /etc/locale.gen."""
    if find_locale(text, locale):
        return text
    lines, new = split_lines(text), f"{locale.name} {locale.charmap}\n"
    for number, line in enumerate(lines):
        if parse_locale(line.strip().removeprefix("#")) == locale:
            lines[number] = f"{new}\n"  # Salt's blank line, so that a mixed fleet's files agree
            return "".join(lines)
    return terminated(text) + new
