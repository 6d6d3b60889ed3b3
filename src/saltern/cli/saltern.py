"""saltern: what Salt has no command for."""

import sys
from importlib import import_module

from saltern.cli import command
from saltern.cli.tools import make_parser


def main() -> None:
    command.run(_saltern)


def _saltern() -> int:
    options = make_parser(sys.argv[1:2]).parse_args()
    return int(import_module(f"saltern.cli.{options.command}").run(options))
