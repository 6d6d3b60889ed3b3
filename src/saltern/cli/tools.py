"""The subcommands of `saltern`."""

import argparse
from importlib import import_module

from saltern import __version__

# Each is a module here, with `add_arguments(parser)` and `run(options) -> int`.
_COMMANDS = {
    "check": "compile a state tree with no master, and list what is wrong or missing",
    "completion": "print the script that completes these commands in bash, zsh or fish",
    "demo": "start a small fleet on loopback and apply an example site to it",
    "linked": "tell whether this host's running minion has a link to a master",
    "diff": "show what a proposed tree would change on each host, from exported grains",
    "store": "move a master's store to PostgreSQL, or back it up",
    "manual": "write the manual pages of these commands",
    "migrate": "tell which of a Salt master's minions can move, or take over its keys",
    "swarm": "emulate thousands of minions in one process, to size a master",
}


def make_parser(loaded: list[str] | None) -> argparse.ArgumentParser:
    """Only the `loaded` subcommands are imported for their options; None means all."""
    parser = argparse.ArgumentParser("saltern", description="Saltern's own tools.")
    parser.add_argument("--version", action="version", version=f"saltern {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        subparser = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if loaded is None or name in loaded:
            import_module(f"saltern.cli.{name}").add_arguments(subparser)
    return parser
