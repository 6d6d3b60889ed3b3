"""saltern demo: a small fleet on loopback, converging on the example site."""

import argparse
import shlex
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from saltern.cli.demo_fleet import SERVERS, DemoFleet, command_path
from saltern.client.master import MasterClient, MasterDownError
from saltern.config import load_master
from saltern.errors import SalternError
from saltern.store.keys import KeyStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave the fleet up, to play with")
    parser.add_argument("--stop", metavar="DIR", help="stop a kept fleet and delete its folder")


def run(options: argparse.Namespace) -> int:
    if options.stop:
        DemoFleet(Path(options.stop)).remove()
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    fleet, keep = DemoFleet(Path(tempfile.mkdtemp(prefix="saltern-demo-"))), False
    try:
        _say(f"Starting a master, three minions, and a site behind a syndic, in {fleet.folder}")
        fleet.start()
        _accept_keys(fleet)
        _converge(fleet)
        keep = options.keep
    finally:
        if not keep:
            fleet.remove()
    if keep:
        _explain(fleet)
    else:
        _say("The fleet has been stopped and removed. To keep one: saltern demo --keep")
    return 0


def _accept_keys(fleet: DemoFleet) -> None:
    site = fleet.folder / "paris"
    below = {name for name in SERVERS if name.endswith(".paris")}
    expected = {fleet.master: {*SERVERS, "paris"} - below, site: below}
    for home, names in expected.items():
        _wait_for_keys(fleet, home, names)
    _say("Each has offered its key. Let the syndic speak for its site, and accept them.")
    _type(fleet.master, "salt-key --syndic paris '*.paris'")
    _type(fleet.master, f"salt-key -y -a {','.join(sorted(expected[fleet.master]))}")
    _type(site, f"salt-key -y -q -a {','.join(below)}", shown=False)
    fleet.wait_until(lambda: _connected(fleet) >= set(SERVERS), "the minions")
    _type(fleet.master, "salt-run fleet.topology")


def _wait_for_keys(fleet: DemoFleet, home: Path, names: set[str]) -> None:
    keys = KeyStore(load_master(str(home)).pki_dir)
    fleet.wait_until(lambda: {record.id for record in keys.all()} >= names, "the minions' keys")


def _connected(fleet: DemoFleet) -> set[str]:
    try:
        return set(MasterClient(load_master(str(fleet.master))).resolve("*").connected)
    except MasterDownError:
        return set()


def _converge(fleet: DemoFleet) -> None:
    _say("Apply the state tree.")
    _type(fleet.master, "salt -N servers state.apply --state-output=terse")
    _say("A second run finds nothing to change.")
    _type(fleet.master, "salt -N servers state.apply --state-verbose=False")


def _explain(fleet: DemoFleet) -> None:
    folder = shlex.quote(str(fleet.folder))
    commands = shlex.quote(str(Path(command_path("salt")).parent))
    _say("The fleet is still up. Try:")
    print(f"""
    export SALT_CONFIG_DIR={folder}/master PATH={commands}:$PATH
    salt '*' test.ping
    salt 'web*' pillar.items
    sed -i.bak s/v42/v43/ {folder}/pillar/sites.sls
    salt 'web*' state.apply test=True
    salt-run fleet.status

To stop it and delete its folder:

    saltern demo --stop {folder}""")


def _say(text: str) -> None:
    print(f"\n\x1b[1m# {text}\x1b[0m" if sys.stdout.isatty() else f"\n# {text}", flush=True)


def _type(config_dir: Path, line: str, shown: bool = True) -> None:
    if shown:
        print(f"\n$ {line}", flush=True)
    name, *arguments = shlex.split(line)
    if status := subprocess.call([command_path(name), "-c", str(config_dir), *arguments]):
        raise SalternError(f"'{line}' ended with status {status}")
