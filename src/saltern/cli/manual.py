"""saltern manual: write a manual page for each command."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from saltern import __version__
from saltern.cli.shell.catalogue import COMMANDS, Command, Option, describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="such as /usr/local/share/man/man1")


def run(options: argparse.Namespace) -> int:
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in COMMANDS:
        (options.folder / f"{name}.1").write_text(page(name))
    return 0


def page(name: str) -> str:
    command = describe(name)
    summary = command.description.partition(". ")[0].removesuffix(".")
    lines = [f'.TH {_text(name.upper())} 1 "" "Saltern {__version__}" "Saltern Manual"', ".nh"]
    lines += [".ad l", ".SH NAME", f"{_text(name)} \\- {_text(summary)}"]
    lines += [".SH SYNOPSIS", _text(command.usage), ".SH DESCRIPTION", _text(command.description)]
    for title, options in command.sections.items():
        lines += [f".SH {title.upper()}", *_options(options)]
    if command.subcommands:
        lines += [".SH COMMANDS", *_subcommands(command)]
    if command.examples:
        examples = (_text(line.strip()) for line in command.examples.splitlines())
        lines += [".SH EXAMPLES", ".nf", *examples, ".fi"]
    others = (f"\\fB{_text(other)}\\fR(1)" for other in COMMANDS if other != name)
    return "\n".join([*lines, ".SH SEE ALSO", ", ".join(others), ""])


def _subcommands(command: Command) -> Iterator[str]:
    for each in command.subcommands.values():
        yield from (f".SS {_text(each.name)}", _text(each.usage), ".PP", _text(each.description))
        yield from _options([option for option in each.options if option.dest != "help"])
        yield from _subcommands(each)


def _options(options: list[Option]) -> Iterator[str]:
    for option in options:
        names = ", ".join(f"\\fB{_text(name)}\\fR" for name in option.names)
        value = option.value and f"\\fI{_text(option.value)}\\fR"
        yield from (".TP", f"{names} {value}".strip(), _text(option.help) or "\\&")


def _text(text: str) -> str:
    """Escaped, so that what is copied from the page can be typed, and no line is a request."""
    for plain, escaped in (
        ("\\", "\\e"),
        ("-", "\\-"),
        ("'", "\\(aq"),
        ("`", "\\(ga"),
        ("~", "\\(ti"),
    ):
        text = text.replace(plain, escaped)
    return f"\\&{text}" if text.startswith(".") else text
