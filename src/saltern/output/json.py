"""JSON."""

import json
import re
from contextlib import suppress
from typing import Any

import msgspec

from saltern.output.style import Style
from saltern.output.values import in_order, plain


def render(data: Any, style: Style) -> str:
    indent = 4 if style.indent is None else style.indent
    try:
        text = _layout(data, indent)
    except (TypeError, ValueError):  # a key that JSON cannot have, or a cycle
        text = _layout(plain(data), indent)
    if text.isascii() and "\x7f" not in text:
        return text
    return re.sub("[\x7f-\x9f\ud800-\udfff]", lambda found: f"\\u{ord(found[0]):04x}", text)


def _layout(data: Any, indent: int) -> str:
    # The standard library is fast only on one line, so msgspec does the indenting. It would
    # spell floats and bytes in its own way if it did the encoding too.
    line = json.dumps(data, ensure_ascii=False, default=_stand_in)
    if indent < 0:
        return line
    if indent:
        with suppress(msgspec.DecodeError, UnicodeError):  # NaN, or a lone surrogate
            return msgspec.json.format(line, indent=indent)
    return json.dumps(data, ensure_ascii=False, default=_stand_in, indent=indent)


def _stand_in(value: Any) -> Any:
    return in_order(value) if isinstance(value, set | frozenset) else repr(value)
