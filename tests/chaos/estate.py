"""The fleet that faults are tried on: a top master, two sites, minions and a proxy.

top ---- near*, device
 |------ east-hub -- east ---- east*, both*
 `------ west-hub -- west ---- west*, both*
"""

import sys
from collections.abc import Sequence
from pathlib import Path

from support.fleet import Config, Fleet, FleetError, Link, Master, Node

SITES = ("east", "west")
QUICK_RETRIES = {"recon_default": 200, "recon_max": 1000}


class Estate:
    """Every path has a breakable link, except those of the minions that are under both sites."""

    def __init__(self, fleet: Fleet, minions_per_place: int, master_config: Config) -> None:
        self.fleet = fleet
        self.marks = fleet.root / "marks"
        self.marks.mkdir()
        self.links: dict[str, Link] = {}
        self.top = fleet.master("top", {"order_masters": True, **master_config}, start=False)
        self.sites: list[Master] = []
        self.syndics: list[Node] = []
        for name in SITES:
            link = self._link(f"{name}-hub", self.top)
            site = fleet.master(name, master_config, parent=link, start=False)
            self.sites.append(site)
            self.syndics.append(fleet.syndic(f"{name}-hub", site, link, start=False))
        self.places = {"near": [self.top], "both": self.sites} | {s.name: [s] for s in self.sites}
        self.minions = [
            self.new_minion(f"{place}{number}", masters)
            for place, masters in self.places.items()
            for number in range(minions_per_place)
        ]
        self.proxy = self._new_proxy("device")

    @property
    def masters(self) -> list[Master]:
        return [self.top, *self.sites]

    @property
    def targets(self) -> list[Node]:
        return [*self.minions, self.proxy]

    @property
    def nodes(self) -> list[Node]:
        return [*self.masters, *self.syndics, *self.targets]

    def start(self) -> None:
        for node in self.nodes:
            node.start()
        self.wait_until_whole()

    def wait_until_whole(self) -> None:
        try:
            self.top.wait_for(node.name for node in self.targets)
        except FleetError as error:
            dead = {node.name: node.log()[-500:] for node in self.nodes if not node.running}
            raise FleetError(f"{error}; these have died: {dead}") from None

    def new_minion(self, name: str, masters: Sequence[Master]) -> Node:
        upstream = masters if len(masters) > 1 else self._link(name, masters[0])
        return self._marking(self.fleet.minion(name, upstream, start=False))

    def new_clone(self, minion: Node, number: int) -> Node:
        """With the minion's id and its file of marks, but its own disk and its own path."""
        (master,) = self.places[minion.name.rstrip("0123456789")]
        clone = self.fleet.minion(f"clone{number}", master, {"id": minion.name}, start=False)
        clone.argv[:-2] = minion.argv[:-2]  # all but its config
        return clone

    def below(self, site: Master) -> list[Node]:
        return [each for each in self.minions if each.name.startswith((site.name, "both"))]

    def _new_proxy(self, name: str) -> Node:
        self.top.write_pillar("top.sls", f"base: {{{name}: [device]}}")
        self.top.write_pillar("device.sls", "proxy: {proxytype: dummy}")
        config = {"proxy_allow_host_functions": ["cmd.run"]}
        return self._marking(
            self.fleet.proxy(name, self._link(name, self.top), config, start=False)
        )

    def _link(self, name: str, master: Master) -> Link:
        self.links[name] = self.fleet.link(master)
        return self.links[name]

    def _marking(self, node: Node) -> Node:
        set_environment(node, MARKS=str(self.marks / node.name))
        return node


def set_environment(node: Node, **variables: str) -> None:
    node.argv[:0] = ["env", *(f"{name}={value}" for name, value in variables.items())]


def run_first(node: Node, code: str) -> None:
    """Have the daemon run some Python before its own."""
    if sys.executable not in node.argv:
        at = node.argv.index("-c") - 1
        module = Path(node.argv[at]).name.replace("-", "_")
        node.argv[at : at + 1] = sys.executable, "-c", f"import saltern.cli.{module} as m; m.main()"
    at = node.argv.index(sys.executable) + 2
    node.argv[at] = f"{code}; {node.argv[at]}"


def break_epoch_rule(node: Node) -> None:
    """Make its ledger or store vouch for sessions that it has forgotten."""
    run_first(node, "from saltern.store.epochs import Epochs; Epochs.doubt = lambda *_: ''")


def find_files(node: Node, name: str) -> list[Path]:
    return sorted(Path(node.config["root_dir"]).rglob(name))


def store_of(master: Master) -> Path:
    return find_files(master, "store.db")[0]
