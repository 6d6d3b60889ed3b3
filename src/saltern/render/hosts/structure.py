"""Checking that a host's characters are no syntax in YAML, JSON, a command or arguments."""

import json
import re
from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

from yaml import YAMLError
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.events import CollectionEndEvent, CollectionStartEvent, ScalarEvent

from saltern.dialect.arguments import split_keyword
from saltern.dialect.values import as_list
from saltern.render.hosts.text import HostText, mask_all
from saltern.render.parsers import PARSERS

_ADVICE = "Print it with the filter 'json', outside any quotes"
_JSON_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[][{},:"]', re.DOTALL)
_TOML_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}|"(?:\\.|[^"\\\n])*"'  # strings with escapes
    r"|'''.*?'{3,5}|'[^'\n]*'"  # and without
    r"|#[^\n]*|[][{},=\n\"']",
    re.DOTALL,
)
_SAFE_IN_SHELL = ":@=+,%.-"
_QUOTED_QUOTE = "'\"'\"'"  # how `shlex.quote` writes ' inside single quotes


def check_input(host: HostText, text: str, stages: list[str], file: str) -> None:
    """Check the text that these renderers are about to read, one after the other."""
    reader = next((stage for stage in stages if stage not in ("gpg", "nacl")), None)
    if reader in ("py", "pyobjects", "mako"):
        raise host.error(host.mark_in(text), "be Python code", file)
    if reader == "json":
        check_json(host, text, file)
    elif reader == "toml":
        _check_tokens(host, text, file, "TOML", _TOML_TOKEN, _read_toml_value)
    elif reader in ("yaml", "yamlex"):
        check_yaml(host, text, file)
        if stages[0] == "gpg":  # which loses the masked copy, so no error may cut the check short
            PARSERS[reader](text, file)
    elif reader not in ("jinja", None):  # Jinja has its own refusal
        effect = f"be read by the renderer '{reader}', whose syntax is not known"
        raise host.error(host.mark_in(text), effect, file)


def check_yaml(host: HostText, text: str, file: str) -> None:
    """Raise unless `text` has the same nodes, in the same places, as its masked copy.

    The values that hold a host's characters are noted, for the templates that come later.
    """
    if (masked := host.masked(text)) == text:
        return
    depth = place = 0
    for real, wanted in zip_longest(yaml_events(text), yaml_events(masked)):
        differs = _outline(real, text) != _outline(wanted, text)
        if not differs and is_scalar(real) and real.value != wanted.value:
            differs = real.value == "<<" or (real.value == "include" and depth == 1)
            fits = len(real.value) == len(wanted.value)
            mark = _mark_near(host, text, real.start_mark.index)
            host.add(real.value, wanted.value if fits else mask_all(real.value, mark))
        place = wanted.start_mark.index if wanted else place
        if differs:
            effect = f"change the structure of the YAML. {_ADVICE}"
            raise host.error(_mark_near(host, text, place), effect, file)
        depth += isinstance(real, CollectionStartEvent) - isinstance(real, CollectionEndEvent)


def yaml_events(text: str) -> Iterator[Any]:
    """The parser's events. They stop at a syntax error, which loading the text reports."""
    try:
        parser = CParser(text)
        while event := parser.get_event():
            yield event
    except (YAMLError, UnicodeError):
        return


def is_scalar(event: Any) -> bool:
    return type(event) is ScalarEvent


def span_of(event: Any) -> slice:
    return slice(event.start_mark.index, event.end_mark.index)


def _outline(event: Any, text: str) -> tuple[Any, ...]:
    written = text[span_of(event)].strip() if is_scalar(event) else ""
    details = (getattr(event, name, None) for name in ("anchor", "tag", "style"))
    return type(event), written, *details


def _mark_near(host: HostText, text: str, place: int) -> str:
    positions = host.positions(text)
    return host.masked(text)[next((at for at in positions if at >= place), positions[-1])]


def check_json(host: HostText, text: str, file: str) -> None:
    _check_tokens(host, text, file, "JSON", _JSON_TOKEN, json.loads)


def _read_toml_value(token: str) -> Any:
    import tomllib

    return "" if token.startswith("#") else tomllib.loads(f"value = {token}")["value"]


def _check_tokens(
    host: HostText,
    text: str,
    file: str,
    language: str,
    token: re.Pattern[str],
    read_string: Callable[[str], Any],
) -> None:
    """The strings and the punctuation between them must be where the masked copy has them."""
    if (masked := host.masked(text)) == text:
        return
    for real, wanted in zip_longest(token.finditer(text), token.finditer(masked)):
        is_in_place = real and wanted and real.span() == wanted.span()
        if is_in_place and real[0] == wanted[0]:
            continue
        mark = _mark_near(host, text, wanted.start() if wanted else 0)
        try:
            value = read_string(real[0] if is_in_place else "")
        except ValueError:
            effect = f"change the structure of the {language}. {_ADVICE}"
            raise host.error(mark, effect, file) from None
        host.add(value, mask_all(value, mark))


def check_command(host: HostText, command: str, file: str) -> None:
    """A host's punctuation must be inside quotes that it cannot end."""
    chosen, quote, at = set(host.positions(command)), "", 0
    while chosen and at < len(command):
        letter = command[at]
        if quote == "'" and command.startswith(_QUOTED_QUOTE, at):
            at += len(_QUOTED_QUOTE) - 1
        elif at in chosen:
            is_quoted = quote and letter not in ("'" if quote == "'" else '"$`\\')
            if not (is_quoted or letter.isalpha() or letter in _SAFE_IN_SHELL):
                effect = "be syntax in a command. Pass it through the filter 'quote'"
                raise host.error(host.masked(command)[at], effect, file)
        elif letter == "\\" and quote != "'":
            at += 1
        elif letter in "'\"" and quote in ("", letter):
            quote = "" if quote else letter
        at += 1


def check_arguments(host: HostText, data: Any, file: str, splits: bool = False) -> None:
    """In a reaction or an orchestration, a host's value must not become further arguments.

    `splits` is for `salt.function`, which splits an `arg` that is one text into words.
    """
    if isinstance(data, list):
        for item in data:
            check_arguments(host, item, file, splits)
    for key, value in data.items() if isinstance(data, dict) else ():
        if key == "arg":
            if splits and isinstance(value, str):
                host.refuse(value, " \t\r\n=", "become several arguments. Use a list", file)
            for item in as_list(value):
                _check_positional(host, item, file)
        elif key == "args" and isinstance(value, list):
            for mapping, mark in host.printed_mappings:
                if mapping in value:
                    raise host.error(mark, "become keyword arguments. Give it a name", file)
        elif key not in ("kwarg", "pillar"):
            check_arguments(host, value, file, splits or key in ("salt", "salt.function"))


def _check_positional(host: HostText, item: Any, file: str) -> None:
    effect = "become a keyword argument. Give it a name"
    if isinstance(item, str) and split_keyword(item):
        if (mark := host.masked(item)[item.index("=")]) != "=":
            raise host.error(mark, effect, file)
    elif isinstance(item, dict) and "__kwarg__" in item:
        for mapping, mark in host.printed_mappings:
            if mapping == item:
                raise host.error(mark, effect, file)
