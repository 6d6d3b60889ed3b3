"""saltern demo: a small fleet on loopback, converging on the example site."""

import argparse
import contextlib
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from saltern.cli.demo_fleet import (
    CONSOLE_USER,
    DEVICES,
    NO_CONSOLE,
    SERVERS,
    DemoFleet,
    command_path,
)
from saltern.client.master import MasterClient, MasterDownError
from saltern.config import load_master
from saltern.errors import SalternError
from saltern.messages.access import IssueTicket
from saltern.messages.codec import unpack
from saltern.messages.health import DEVICE, Device
from saltern.store.keys import KeyStore
from saltern.store.master import MasterStore


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--keep", action="store_true", help="leave the fleet up, to play with")
    parser.add_argument("--login", metavar="DIR", help="print a new login to a kept fleet")
    parser.add_argument("--stop", metavar="DIR", help="stop a kept fleet and delete its folder")


def run(options: argparse.Namespace) -> int:
    if options.stop:
        DemoFleet(Path(options.stop)).remove()
        return 0
    if options.login:
        print(_login(DemoFleet(Path(options.login))))
        return 0
    # The daemons have sessions of their own, so a closed terminal would not end them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    fleet, keep = DemoFleet(Path(tempfile.mkdtemp(prefix="saltern-demo-"))), False
    try:
        _say(f"Starting a master, a syndic, four servers and two routers in {fleet.folder}")
        fleet.start()
        _accept_keys(fleet)
        _converge(fleet)
        _check_health(fleet)
        _roll_out_a_mistake(fleet)
        if options.keep:
            _explain(fleet)
            keep = True
    finally:
        if not keep:
            fleet.remove()
    if not keep:
        _say("The fleet has been stopped and removed. To keep one: saltern demo --keep")
    return 0


def _accept_keys(fleet: DemoFleet) -> None:
    site = fleet.folder / "paris"
    below = {name for name in SERVERS if name.endswith(".paris")}
    expected = {fleet.master: {*SERVERS, *DEVICES, "paris"} - below, site: below}
    for home, names in expected.items():
        _wait_for_keys(fleet, home, names)
    _say("Each has offered its key. Let the syndic speak for its site, and accept them.")
    _type(fleet.master, "salt-key --syndic paris '*.paris'")
    _type(fleet.master, f"salt-key -y -q -a {','.join(sorted(expected[fleet.master]))}")
    _type(site, f"salt-key -y -q -a {','.join(below)}", shown=False)
    fleet.wait_until(lambda: _connected(fleet) >= {*SERVERS, *DEVICES}, "the minions")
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
    _say("Apply the state tree to one server, and then to all four.")
    _type(fleet.master, "salt web1 state.apply --state-output=terse_id")
    _type(fleet.master, "salt -N servers state.apply --out=quiet")


def _check_health(fleet: DemoFleet) -> None:
    store = MasterStore.of(load_master(str(fleet.master)))

    def have_tried() -> bool:
        devices = [unpack(packed, Device) for packed in store.minions.facts(DEVICE).values()]
        return sum(device.state != "connecting" for device in devices) == len(DEVICES)

    with contextlib.closing(store.db):
        fleet.wait_until(have_tried, "the routers")
    _say("Is all well? web1 had nothing left to change, and one router is switched off.")
    _type(fleet.master, "salt-run fleet.status", expected=1)


def _roll_out_a_mistake(fleet: DemoFleet) -> None:
    proposal = shutil.copytree(fleet.folder / "states", fleet.folder / "proposal")
    vhost = proposal / "web/files/vhost.conf.j2"
    vhost.write_text(vhost.read_text().replace("listen 80;", "listen 88;"))
    change = f"'web[12]' states={shlex.quote(str(proposal))}"
    _say("A proposed change has a typo. Preview it, without contacting any host.")
    _type(fleet.master, f"salt-run fleet.diff {change}")
    _say("Roll it out anyway. The first host fails its check, so the rollout halts and undoes it.")
    options = "waves=1,100% check=web.health undo=True"
    _type(fleet.master, f"salt-run rollout.start {change} {options}", expected=1)
    store = MasterStore.of(load_master(str(fleet.master)))
    with contextlib.closing(store.db):
        (rollout,) = store.rollouts.newest(1)
    _type(fleet.master, f"salt-run rollout.release {rollout.id} --out=quiet")


def _console(fleet: DemoFleet) -> str:
    if not fleet.start_console():
        return NO_CONSOLE
    return f"""The web console, with a login that works once, and the command for another:

    {_login(fleet)}
    saltern demo --login {shlex.quote(str(fleet.folder))}"""


def _login(fleet: DemoFleet) -> str:
    address = fleet.console_address()
    code = MasterClient(load_master(str(fleet.master))).ask(IssueTicket(CONSOLE_USER))
    return f"{address}#/ticket?{urlencode({'user': CONSOLE_USER, 'code': code})}"


def _explain(fleet: DemoFleet) -> None:
    folder = shlex.quote(str(fleet.folder))
    commands = shlex.quote(str(Path(command_path("salt")).parent))
    console = _console(fleet)
    _say("The fleet is still up. Try:")
    print(f"""
    export SALT_CONFIG_DIR={folder}/master PATH={commands}:$PATH
    salt '*' test.ping
    salt 'web*' pillar.items
    sed -i.bak s/v42/v43/ {folder}/pillar/sites.sls
    salt 'web*' state.apply test=True
    salt 'router*' net.facts

{console}

To stop it and delete its folder:

    saltern demo --stop {folder}""")


def _say(text: str) -> None:
    print(f"\n\x1b[1m# {text}\x1b[0m" if sys.stdout.isatty() else f"\n# {text}", flush=True)


def _type(config_dir: Path, line: str, shown: bool = True, expected: int = 0) -> None:
    if shown:
        print(f"\n$ {line}", flush=True)
    name, *arguments = shlex.split(line)
    status = subprocess.call([command_path(name), "-c", str(config_dir), *arguments])
    if status != expected:
        raise SalternError(f"'{line}' ended with status {status}")
