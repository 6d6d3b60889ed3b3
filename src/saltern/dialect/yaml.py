"""Salt's dialect of YAML."""

import marshal
from typing import Any

from saltern.dialect.memo import Memo
from saltern.dialect.shortcuts import NotSimpleError, read_simple
from saltern.dialect.text import decode_text, tidy_lines

# Most of a fleet's pillar files render to the same text for every minion. The text is the whole
# key, and each caller gets a copy of its own. This stays in memory, since text may hold secrets.
_parsed: Memo[bytes] = Memo(capacity=8 << 20)


def load_yaml(text: str, file: str = "<string>") -> Any:
    """Parse one document, or raise YamlError. `file` names it in errors."""
    if (frozen := _parsed.get(text)) is not None:
        return marshal.loads(frozen)
    from saltern.dialect.building import build

    text = str(text)  # libyaml refuses a subclass of str
    value = build(text, file)
    frozen = marshal.dumps(value)
    _parsed.put(text, frozen, len(text) + len(frozen) + 200)
    return value


def load_yaml_file(path: str) -> Any:
    """Parse a file on this host. Raises OSError or a SourceError."""
    with open(path, "rb") as file:
        text = tidy_lines(decode_text(file.read(), path))
    try:
        return read_simple(text)
    except NotSimpleError:
        return load_yaml(text, path)
