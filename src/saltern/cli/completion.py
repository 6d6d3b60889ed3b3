"""saltern completion: the scripts for each shell, and the answers that they ask for."""

import argparse
import sys
from importlib.resources import files

from saltern.cli.shell.catalogue import COMMANDS

SHELLS = ("bash", "zsh", "fish")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    either = parser.add_mutually_exclusive_group(required=True)
    either.add_argument("shell", nargs="?", choices=SHELLS, help="bash, zsh or fish")
    either.add_argument(
        "--answer", action="store_true", help="list the words that can end the line on stdin"
    )


def run(options: argparse.Namespace) -> int:
    if options.shell:
        print(script(options.shell), end="")
        return 0
    from saltern.cli.shell.completing import complete

    # The line may hold a password, which is why it is no argument.
    line = sys.stdin.buffer.read().decode(errors="replace").removesuffix("\n")
    for word, description in complete(line).items():
        print(f"{word}\t{description}".rstrip())
    return 0


def script(shell: str) -> str:
    template = files("saltern.cli.shell").joinpath(f"saltern.{shell}").read_text()
    return template.replace("@COMMANDS@", " ".join(COMMANDS))
