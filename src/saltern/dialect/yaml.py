"""Salt's dialect of YAML."""

import marshal
import sys
from contextlib import suppress
from typing import Any

from saltern.dialect.memo import Memo
from saltern.dialect.shortcuts import NotSimpleError, read_simple
from saltern.dialect.text import decode_text, tidy_lines

# Most of a fleet's pillar files render to the same text for every minion. The text is the whole
# key, and each caller gets a copy of its own. This stays in memory, since text may hold secrets.
_parsed: Memo[bytes] = Memo(capacity=8 << 20)
# A short text is kept only when it comes again, or those that are one minion's would fill the memo.
_seen: Memo[bool] = Memo(capacity=4096)
_SHORT = 2048
_WORTH_AN_IMPORT = 2**16  # characters, from which libyaml is quicker even so


def load_yaml(text: str, file: str = "<string>") -> Any:
    """Parse one document, or raise YamlError. `file` names it in errors."""
    if (frozen := _parsed.get(text)) is not None:
        return marshal.loads(frozen)
    text = str(text)  # libyaml refuses a subclass of str
    value = _parse(text, file)
    if len(text) > _SHORT or _seen.get(hash(text)):
        frozen = marshal.dumps(value)
        _parsed.put(text, frozen, len(text) + len(frozen) + 200)
    else:
        _seen.put(hash(text), True, 1)
    return value


def load_yaml_file(path: str) -> Any:
    """Parse a file on this host. Raises OSError or a SourceError."""
    with open(path, "rb") as file:
        return load_yaml(tidy_lines(decode_text(file.read(), path)), path)


def _parse(text: str, file: str) -> Any:
    if len(text) < _WORTH_AN_IMPORT and "yaml" not in sys.modules:
        with suppress(NotSimpleError):
            return read_simple(text)
    from saltern.dialect.building import build

    return build(text, file)
