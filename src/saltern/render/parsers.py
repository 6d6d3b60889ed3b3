"""The renderers that read text as data."""

import re
from collections.abc import Callable
from typing import Any

from saltern.dialect.yaml import load_yaml
from saltern.errors import RenderError


def _load_json(text: str, file: str) -> Any:
    import json

    # The shebang's line is left empty, so that the others keep their numbers.
    body = "".join(text.partition("\n")[1:]) if text.startswith("#!") else text
    try:
        return json.loads(body) if body.strip() else None
    except json.JSONDecodeError as error:
        raise RenderError(f"invalid JSON: {error.msg}", file, error.lineno, text) from None
    except (RecursionError, ValueError) as error:
        raise RenderError(f"invalid JSON: {error}", file) from None


def _load_toml(text: str, file: str) -> Any:
    import tomllib

    try:
        return _with_dates_as_text(tomllib.loads(text))
    except (RecursionError, ValueError) as error:
        cause, _, place = str(error).partition(" (at ")
        line = int(found[1]) if (found := re.match(r"line (\d+)", place)) else None
        raise RenderError(f"invalid TOML: {cause}", file, line, text) from None


def _with_dates_as_text(value: Any) -> Any:
    """As in YAML, where a date stays text."""
    if isinstance(value, dict):
        return {key: _with_dates_as_text(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_dates_as_text(item) for item in value]
    return value if isinstance(value, str | int | float) else value.isoformat()


def _load_yamlex(text: str, file: str) -> Any:
    from saltern.dialect.yamlex import load_yamlex

    return load_yamlex(text, file)


PARSERS: dict[str, Callable[[str, str], Any]] = {
    "yaml": load_yaml,
    "yamlex": _load_yamlex,
    "json": _load_json,
    "toml": _load_toml,
}
