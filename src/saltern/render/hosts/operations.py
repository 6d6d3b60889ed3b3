"""Working out the masked copy of what a filter, a method or a function gives.

Where nothing more exact is known, all the punctuation of the result counts as the host's.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from saltern.render.hosts.text import HostText, mask_all, texts_in

# These have no side effect and keep their text's characters, so they can run on the masked copy.
_REPEATABLE = frozenset(
    """_add _modulo _slice capitalize center format join lower replace title truncate
    upper casefold ljust rjust removeprefix removesuffix format_map
    load_text regex_replace""".split()  # noqa: SIM905
)
_TRIMMING = frozenset(["trim", "strip", "lstrip", "rstrip"])
_WRITES_YAML = frozenset(["yaml", "yaml_encode", "dict_to_sls_yaml_params"])
_WRITES_QUOTED = frozenset(["json", "tojson", "python", "pprint"])
_QUOTED = re.compile(r"""\"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL)

Arguments = tuple[list[Any], dict[str, Any]]


def follow(
    host: HostText, name: str, run: Callable[..., Any], given: Arguments, result: Any
) -> None:
    """Note the host's share of `result`, which `run` gave. The first argument is its subject."""
    args = given[0]
    # Encoded text may have no punctuation, and so no masked copy.
    decodes = "decode" in name and args and isinstance(args[0], str) and args[0]
    if decodes and (source := host.source_containing(args[0])):
        host.receive(result, source)
    if args and (name in _WRITES_YAML or name in _WRITES_QUOTED):
        note_printed(host, args[0])
    if name == "slsutil.serialize":
        note_printed(host, args[1] if args[1:] else given[1].get("obj"))
    if not (mark := host.mark_in(given)):
        return
    if isinstance(result, str):
        exact = _exact_mask(host, name, run, given, result, mark)
        if exact is not None and _is_mask_of(exact, result):
            host.add(result, exact)
            return
    passed_on = set(texts_in(given))
    for text in texts_in(result):
        if text not in passed_on and isinstance(text, str):
            host.add(text, mask_all(text, mark))


def note_printed(host: HostText, value: Any) -> str:
    """Remember a host's mapping that is written out whole, and give its mark."""
    if mark := host.mark_of_mapping(value):
        host.printed_mappings.append((value, mark))
    return mark


def mask_quoted(text: str, mark: str) -> str:
    """For JSON or Python syntax: the quotes and brackets are the writer's, the rest is data."""
    return _QUOTED.sub(lambda found: _mask_inside(found[0], mark), text)


def _exact_mask(
    host: HostText, name: str, run: Callable[..., Any], given: Arguments, result: str, mark: str
) -> str | None:
    args, kwargs = given
    subject = args[0] if args else None
    if name == "slsutil.serialize" and subject in ("json", "yaml"):
        name = subject
    if name in _WRITES_QUOTED or (name == "string" and isinstance(subject, dict | list | tuple)):
        return mask_quoted(result, mark)
    if name in _WRITES_YAML:
        return _mask_scalars(result, mark)
    if isinstance(subject, str):
        masked = host.masked(subject)
        if name in ("quote", "yaml_squote", "yaml_dquote") and result != subject:
            return _mask_inside(result, mark)
        if name in _TRIMMING and (start := subject.find(result)) >= 0:
            return masked[start : start + len(result)]
        if name == "indent":
            return _mask_indented(subject, masked, result, mark)
        if name == "replace" and len(args) == 3 and args[1]:
            return _mask_replaced(subject, masked, str(args[1]), host.masked(str(args[2])))
    if name in _REPEATABLE:
        with suppress(Exception):  # it may not take masked text, and then all counts as the host's
            return str(run(*_masked(host, args), **_masked(host, kwargs)))
    return None


def _is_mask_of(masked: str, text: str) -> bool:
    return len(masked) == len(text) and all(
        a == b or "\ue000" <= a <= "\uf8ff" for a, b in zip(masked, text, strict=True)
    )


def _masked(host: HostText, value: Any) -> Any:
    if isinstance(value, str):
        return host.masked(value)
    if isinstance(value, bytes):
        raise TypeError("bytes have no masked copy")
    if isinstance(value, dict):
        return {_masked(host, key): _masked(host, item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        items = [_masked(host, item) for item in value]
        return tuple(items) if isinstance(value, tuple) else items
    return value


def _mask_inside(quoted: str, mark: str) -> str:
    return quoted[0] + mask_all(quoted[1:-1], mark) + quoted[-1]


def _mask_scalars(text: str, mark: str) -> str:
    from saltern.render.hosts.structure import is_scalar, span_of, yaml_events

    pieces, done = [], 0
    for event in yaml_events(text):
        if is_scalar(event) and event.value and not event.tag:
            span = span_of(event)
            mask = _mask_inside if event.style else mask_all
            pieces += [text[done : span.start], mask(text[span], mark)]
            done = span.stop
    return "".join([*pieces, text[done:]])


def _mask_indented(text: str, masked: str, result: str, mark: str) -> str:
    """A line break stays the host's if it was. The new indentation is the template's."""
    pieces, start = [], 0
    for line, indented in zip((text + "\n").splitlines(True), result.split("\n"), strict=False):
        content = line.splitlines()[0]
        end = start + len(content)
        is_hosts = masked[end : end + 1] != text[end : end + 1]
        pieces += [indented.removesuffix(content), masked[start:end], mark if is_hosts else "\n"]
        start += len(line)
    return "".join(pieces[:-1])


def _mask_replaced(text: str, masked: str, old: str, new: str) -> str:
    pieces, start = [], 0
    for part in text.split(old):
        pieces.append(masked[start : start + len(part)])
        start += len(part) + len(old)
    return new.join(pieces)
