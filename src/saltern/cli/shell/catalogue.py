"""The commands and their options, in one form for `optparse` and `argparse`."""

import argparse
import optparse
from importlib import import_module

from msgspec import Struct

from saltern.cli.command import Parser
from saltern.cli.tools import make_parser as make_tools_parser

SALT_COMMANDS = (
    *("salt", "salt-api", "salt-call", "salt-cp", "salt-key", "salt-master", "salt-minion"),
    *("salt-proxy", "salt-run", "salt-ssh", "salt-syndic"),
)
COMMANDS = (*SALT_COMMANDS, "saltern")


class Option(Struct):
    names: list[str]  # none for a positional argument
    dest: str
    value: str  # what the help calls its value; empty for a flag
    help: str
    choices: list[str]


class Command(Struct):
    name: str
    usage: str
    description: str
    sections: dict[str, list[Option]]
    examples: str = ""
    subcommands: dict[str, "Command"] = {}

    @property
    def options(self) -> list[Option]:
        return [option for options in self.sections.values() for option in options]


def parser_of(name: str) -> Parser:
    parser: Parser = import_module(f"saltern.cli.{name.replace('-', '_')}").make_parser()
    return parser


def describe(name: str, tools: list[str] | None = None) -> Command:
    """Of `saltern`, only these `tools` are loaded; all by default."""
    if name == "saltern":
        return _from_argparse(make_tools_parser(tools))
    parser = parser_of(name)
    groups = {"Options": parser.option_list} | {
        g.title: g.option_list for g in parser.option_groups
    }
    sections = {title: list(map(_from_optparse, options)) for title, options in groups.items()}
    usage = parser.expand_prog_name(parser.usage or "")
    return Command(name, usage, parser.description or "", sections, parser.epilog or "")


def _from_optparse(option: optparse.Option) -> Option:
    dest = option.dest or ""
    value = (option.metavar or dest.upper()) if option.takes_value() else ""
    text = (option.help or "").replace("%default", str(option.default))
    return Option(str(option).split("/"), dest, value, text, list(option.choices or ()))


def _from_argparse(parser: argparse.ArgumentParser) -> Command:
    """argparse has no public way to list what it was given."""
    usage = " ".join(parser.format_usage().split()[1:])
    command = Command(parser.prog, usage, parser.description or "", {"Options": []})
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            summaries = {each.dest: each.help or "" for each in action._choices_actions}
            for name, subparser in action.choices.items():
                command.subcommands[name] = found = _from_argparse(subparser)
                found.description = found.description or summaries.get(name, "")
        elif action.help != argparse.SUPPRESS:
            value = "" if action.nargs == 0 else str(action.metavar or action.dest.upper())
            text = (action.help or "") % vars(action)
            choices = list(map(str, action.choices or ()))
            option = Option(list(action.option_strings), action.dest, value, text, choices)
            command.sections["Options"].append(option)
    return command
