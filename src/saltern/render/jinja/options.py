"""The syntax that a template is written in: from the config and its own header."""

from collections.abc import Mapping
from typing import Any

from saltern.errors import RenderError, did_you_mean
from saltern.logs import Log
from saltern.render.source import Source

log = Log(__name__)

Options = tuple[tuple[str, Any], ...]

_HEADER = "#jinja2:"
_SWITCHES = ("trim_blocks", "lstrip_blocks", "keep_trailing_newline")
_PREFIXES = ("line_statement_prefix", "line_comment_prefix")
_DELIMITERS = tuple(
    f"{kind}_{side}_string"
    for kind in ("block", "variable", "comment")
    for side in ("start", "end")
)
_KNOWN = (*_SWITCHES, *_PREFIXES, *_DELIMITERS, "newline_sequence")


def read_options(text: str, source: Source) -> tuple[str, Options]:
    """The text without its header, and the options to render it with."""
    config = source.ctx.config
    settings = dict(config.jinja_sls_env if source.variables.get("sls") else config.jinja_env)
    if config.jinja_trim_blocks:
        settings["trim_blocks"] = True
    if config.jinja_lstrip_blocks:
        settings["lstrip_blocks"] = True
    text, header = _take_header(text)
    return text, _check(settings | header, source.file)


def _take_header(text: str) -> tuple[str, dict[str, Any]]:
    """Cut out a line such as `#jinja2: {"trim_blocks": true}`, first or after the shebang."""
    start = text.find("\n") + 1 if text.startswith("#!") and not text.startswith("#!/") else 0
    if not text.startswith(_HEADER, start):
        return text, {}
    import json

    line, _, rest = text[start + len(_HEADER) :].partition("\n")
    try:
        header = json.loads(line)
    except ValueError:
        header = None
    if not isinstance(header, dict):
        log.warning("Ignoring a '%s' line that does not hold a JSON object: %s", _HEADER, line)
        return text, {}
    return text[:start] + rest, header


def _check(settings: Mapping[str, Any], file: str) -> Options:
    options: dict[str, Any] = {}
    for key, value in settings.items():
        name = key.lower()
        if name not in _KNOWN:
            log.warning("Ignoring the Jinja option '%s'.%s", key, did_you_mean(name, _KNOWN))
        elif name in _SWITCHES:
            options[name] = bool(value)
        elif _is_valid(name, value):
            options[name] = value
        else:
            raise RenderError(f"the Jinja option '{key}' cannot be {value!r}", file)
    return tuple(sorted(options.items()))


def _is_valid(name: str, value: object) -> bool:
    if name == "newline_sequence":
        return value in ("\n", "\r\n", "\r")
    return (isinstance(value, str) and value != "") or (name in _PREFIXES and value is None)
