"""One fleet with a syndic, for the browser tests to share."""

import contextlib
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.api import Api, start_api
from support.fleet import Fleet, Link, Master, Minion, Node, poll, write

MARKUP = "<b id=bold>not bold</b><img src=missing>"
BIG = 2**63 - 25
FAR = "far1.a-site-with-a-long-name.production.europe-west.internal.example.com"
MINIONS = ["web1", "web2", "db1"]


@dataclass
class Console(Api):
    """FAR is behind the syndic `hub`. `links` has the breakable paths of `hub` and `web2`."""

    site: Master
    syndic: Node
    minions: dict[str, Minion]
    links: dict[str, Link]

    def look(self, name, **query):
        """What the console's route gives an administrator."""
        return self.login("admin").get(f"/console/data/{name}", params=query).json()

    def start(self, *command) -> str:
        return self.master.salt("--async", *command).stdout.split()[-1]

    def await_offline(self, *names):
        assert poll(lambda: set(names) == set(self.look("fleet")["hosts"]["offline"]), 30)

    @contextlib.contextmanager
    def cut(self, link, host):
        self.links[link].cut()
        try:
            self.await_offline(host)
            yield
        finally:
            self.links[link].restore()
            self.await_offline()

    @contextlib.contextmanager
    def master_down(self):
        self.master.stop()
        try:
            yield
        finally:
            self.master.start().wait_listening()
            self.master.wait_for([*MINIONS, FAR])


@pytest.fixture(scope="module")
def api():
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 500}) as fleet:
        signed = write(fleet.root / "master/autosign", "web*\ndb*\nswarm*\nhub\n")
        config = {"auto_accept": False, "autosign_file": str(signed), "order_masters": True}
        api = start_api(fleet, config)
        top, links = api.master, {name: fleet.link(api.master) for name in ("hub", "web2")}
        top.write_pillar("top.sls", "base: {'G@duty:vault': [vault]}")
        top.write_pillar("vault.sls", "password: open-sesame")
        site = fleet.master("site", parent=links["hub"])
        syndic = fleet.syndic("hub", site, links["hub"])
        minions = {
            name: fleet.minion(
                name,
                site if name == FAR else links.get(name, top),
                {"grains": {"role": MARKUP, "kind": name[:2], "serial": BIG}},
            )
            for name in [*MINIONS, FAR]
        }
        assert poll(lambda: top.key("-y", "--syndic", "hub").returncode == 0, 30)
        top.wait_for(minions)
        yield Console(top, api.daemon, api.url, site, syndic, minions, links)
