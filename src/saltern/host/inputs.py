"""Checking what a user wrote before it joins a system file or a tool's arguments."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.host.logins import hide_logins


def one_line(value: Any, what: str, forbidden: str = "") -> str:
    """Text that cannot start another line or field. It may be secret, so no error quotes it."""
    text = str(value)
    for char in f"\n\r\0{forbidden}":
        if char in text:
            raise ArgumentError(f"Unsupported char {char!r} in {what}")
    return text


def one_word(value: Any, what: str, forbidden: str = "") -> str:
    """A name that can be read neither as two names nor as an option."""
    text = one_line(value, what, forbidden)
    if value is None or text.split() != [text] or text.startswith("-"):
        raise ArgumentError(f"Invalid {what} {value!r}: give one word that does not start with '-'")
    return text


def operand(text: str, what: str) -> str:
    """Return `text` if no program can take it for an option, or two lines. It may hold spaces."""
    if not text.strip() or text.lstrip().startswith("-") or not text.isprintable():
        raise ArgumentError(f"{hide_logins(text)!r} is not a valid {what}")
    return text
