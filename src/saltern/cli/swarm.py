"""saltern swarm: emulate a fleet, to see what a master can carry."""

import argparse
import os

from saltern import logs
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.daemon.lifecycle import raise_file_limit
from saltern.daemon.running import run_until_stopped
from saltern.errors import ArgumentError
from saltern.link.address import parse_addresses
from saltern.link.keys import KeyPair, own_key
from saltern.link.origin import Origin
from saltern.minion.swarm import swarm

_FILES_FOR_A_MINION, _SPARE_FILES = 2, 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--master", required=True, metavar="HOST[:PORT]", help="its ret_port")
    parser.add_argument("--count", type=int, default=100, help="how many minions (default: 100)")
    parser.add_argument("--prefix", default="swarm", help="ids are PREFIX-00000 and so on")
    parser.add_argument("--first", type=int, default=0, help="the first number, for a second swarm")
    parser.add_argument(
        "--keys", metavar="DIR", help="keep the keys here, so that the same swarm can come back"
    )
    parser.add_argument(
        "--source-address", metavar="IP", help="connect from it; each has about 28,000 ports"
    )


def run(options: argparse.Namespace) -> int:
    (master,) = parse_addresses(options.master, 4506)
    if options.count < 1 or options.first < 0:
        raise ArgumentError("--count must be at least 1, and --first at least 0")
    if not is_valid_id(f"{options.prefix}-00000"):
        raise ArgumentError(f"An id may hold {ID_RULE}")
    needed = options.count * _FILES_FOR_A_MINION + _SPARE_FILES
    if (limit := raise_file_limit(needed)) < needed:
        most = (limit - _SPARE_FILES) // _FILES_FOR_A_MINION
        raise ArgumentError(
            f"The limit of {limit} open files allows {max(most, 0)} minions in one process. "
            "Raise it, or run several swarms with --first."
        )
    logs.configure([logs.Sink("error", "%(message)s", "")])
    members = {}
    for number in range(options.first, options.first + options.count):
        name = f"{options.prefix}-{number:05}"
        keys = own_key(os.path.abspath(options.keys), name) if options.keys else KeyPair.generate()
        members[name] = (number, keys)
    last = ""

    def report(linked: int, problem: str) -> None:
        nonlocal last
        line = f"{linked} of {options.count} linked" + (f"; one says: {problem}" if problem else "")
        if line != last:
            print(logs.printable(last := line), flush=True)

    origin = Origin(address=options.source_address) if options.source_address else None
    run_until_stopped(swarm(master, members, report, origin))
    return 0
