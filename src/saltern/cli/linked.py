"""saltern linked: tell whether the running minion has a link to a master."""

import argparse

from saltern.config import load_minion
from saltern.messages.local import Attach, Attached
from saltern.minion.connection import MinionConnection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-c", "--config-dir", metavar="DIR", help="default: /etc/salt")


def run(options: argparse.Namespace) -> int:
    """`salt-call` cannot tell this: if no minion runs, it makes a link of its own."""
    attached = MinionConnection(load_minion(options.config_dir)).start(Attach(), Attached)()
    print(f"{attached.id} is linked to a master")
    return 0
