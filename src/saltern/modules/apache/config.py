"""Writing a configuration file from data."""

from collections.abc import Iterator
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.modules.file.textfile import TextFile
from saltern.registry import Context, execution
from saltern.registry.types import Items


@execution("apache.config", effect="writes")
def config(ctx: Context, name: str, config: Items, edit: bool = True) -> str:
    """Give the text for a list of directives and, with `edit`, write it to the file `name`.

    A mapping with the key `this` is a section; a list repeats a directive.

    Example: salt web01 apache.config /etc/apache2/ports.conf config='[{Listen: 8080}]'
    """
    text = render_config(config)
    if edit:
        with TextFile.locked(ctx, name) as file:
            file.write(ctx, f"# This file is managed by Salt.\n{text}")
    return text


def render_config(entries: Items) -> str:
    return "\n".join(_directive(key, value) for key, value in _pairs(entries))


def _pairs(entries: Items) -> Iterator[tuple[str, Any]]:
    for entry in entries:
        if not isinstance(entry, dict):
            raise ArgumentError(f"Expected a directive and its value, not {entry!r}")
        yield from entry.items()


def _directive(name: str, value: Any) -> str:
    """Blank lines fall as in Salt, so that a file which it wrote stays as it is."""
    if isinstance(value, bool):  # YAML reads On and Off so
        return f"{name} {'On' if value else 'Off'}"
    if value is None:
        raise ArgumentError(f"The directive {name} has no value")
    if not isinstance(value, dict | list):
        return f"{name} {value}"
    if isinstance(value, list) and not _is_one_section(value):
        return "".join(f"{_directive(name, each)}\n" for each in value)
    pairs = list(_pairs(as_list(value)))
    if "this" not in dict(pairs):
        raise ArgumentError(f'The section <{name}> needs its argument, under the key "this"')
    body = "".join(f"{_directive(key, each)}\n" for key, each in pairs if key != "this")
    return f"<{name} {dict(pairs)['this']}>\n{body}</{name}>\n"


def _is_one_section(items: list[Any]) -> bool:
    return sum(isinstance(item, dict) and "this" in item for item in items) == 1
