"""What an unquoted word means in Salt's YAML.

It is YAML 1.1 with two changes: `0644` is the decimal 644, and a date is text.
"""

import re
from typing import Any


def _spellings(value: object, *words: str) -> dict[str, object]:
    return {each: value for word in words for each in (word, word.title(), word.upper())}


WORDS = (
    _spellings(True, "yes", "true", "on")
    | _spellings(False, "no", "false", "off")
    | _spellings(None, "null", "~", "")
)

_INTEGER = (
    r"[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][0-9_]*|0x[0-9a-fA-F_]+|[1-9][0-9_]*(?::[0-5]?[0-9])+)"
)
_FLOAT = (
    r"(?:[-+]?[0-9][0-9_]*\.[0-9_]*|\.[0-9][0-9_]*)(?:[eE][-+][0-9]+)?"
    r"|[-+]?[0-9][0-9_]*(?::[0-5]?[0-9])+\.[0-9_]*"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)


def read_plain(word: str) -> Any:
    if word in WORDS:
        return WORDS[word]
    if word[0] not in "0123456789+-.":
        return word
    try:
        if word.isdigit() and word.isascii() and word[0] != "0":
            return int(word)
        if re.fullmatch(_INTEGER, word):
            return read_integer(word)
        if re.fullmatch(_FLOAT, word):
            return read_float(word)
    except (ValueError, OverflowError):  # `0x_`, or more digits than Python will convert
        pass
    return word


def read_integer(word: str) -> int:
    if word.startswith("0") and not word.startswith(("0b", "0x")):
        word = word.lstrip("0") or "0"
    sign, digits = _split_sign(word)
    if digits.startswith(("0b", "0x")):
        return sign * int(digits, 0)
    if digits.startswith("0"):  # Salt leaves the zeros after a sign: -010 is -8
        return sign * int(digits, 8)
    return sign * sum(int(part) * int(60**place) for place, part in _sixties(digits))


def read_float(word: str) -> float:
    sign, digits = _split_sign(word.lower())
    if digits in (".inf", ".nan"):
        return sign * float(digits[1:])
    return sign * sum(float(part) * int(60**place) for place, part in _sixties(digits))


def _split_sign(word: str) -> tuple[int, str]:
    digits = word.replace("_", "")
    return (-1, digits[1:]) if digits.startswith("-") else (1, digits.removeprefix("+"))


def _sixties(digits: str) -> "enumerate[str]":
    return enumerate(reversed(digits.split(":")))
