"""Lifting the output of `{{ data | json }}` out of YAML, for a JSON parser to read.

Such lines are most of the text of many rendered SLS files, and JSON is read many times faster.
Each is replaced by a tagged placeholder. Whether that was in the place of a value, and not
inside a comment or a block of text, shows when the YAML is parsed: see `building.build`.
"""

import re
from typing import Any

from saltern.dialect.scalars import read_plain

PLACEHOLDER = "!embedded-json"
MAX_HEIGHT = 50

_CANDIDATE = re.compile(r' (\[?\{".{80,})')  # shorter ones are not worth the trouble


def lift_json(text: str) -> tuple[str, list[Any]]:
    """Return the text with numbered placeholders, and the value that each stands for."""
    values: list[Any] = []
    if '{"' not in text or PLACEHOLDER in text:
        return text, values
    import json

    # YAML reads 1e+16 and NaN as text. So must we, and then they fail the check below.
    decoder = json.JSONDecoder(parse_float=read_plain, parse_constant=str)
    checked: set[str] = set()

    def replace(match: re.Match[str]) -> str:
        try:
            value, end = decoder.raw_decode(match[1])
        except (ValueError, RecursionError):
            return match[0]
        written = match[1][:end]
        if written not in checked:
            # Text that Python would write just so has no repeated key and no escape YAML lacks.
            simple = written.isprintable() and _is_shallow(value)
            if not simple or json.dumps(value, ensure_ascii=False) != written:
                return match[0]
            checked.add(written)
        values.append(value)
        return f" {PLACEHOLDER} '{len(values) - 1}'{match[1][end:]}"

    return _CANDIDATE.sub(replace, text), values


def _is_shallow(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_HEIGHT):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return True
    return False
