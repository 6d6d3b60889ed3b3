"""A NAPALM driver whose device is a folder, so that a test can watch it and break it.

`running` and `candidate` hold its configurations, `pending` a commit that awaits confirmation, and
`calls` what was asked of it. A file `fail-METHOD` makes that method raise, `hold-METHOD` makes it
wait until the file is removed, and `off` switches the device off.
"""

import time
from pathlib import Path

from napalm.base import base
from napalm.base.exceptions import CommitError, ConnectAuthError, ConnectionClosedException


class StatefulDriver(base.NetworkDriver):
    def __init__(self, hostname, username, password, timeout=60, optional_args=None):
        self.folder, self.password, self.is_open = Path(hostname), password, False

    def _enter(self, method):
        with (self.folder / "calls").open("a") as calls:
            calls.write(f"{method}\n")
        while (self.folder / f"hold-{method}").exists():
            time.sleep(0.02)
        if (self.folder / "off").exists():
            self.is_open = False
            raise ConnectionClosedException("no route to it")
        if (self.folder / f"fail-{method}").exists():
            raise CommitError(f"{method} was rejected for {self.password}")

    def _read(self, name):
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def open(self):
        self._enter("open")
        if self.password != self._read("password"):
            raise ConnectAuthError(f"{self.password} is wrong")
        self.is_open = True

    def close(self):
        if self.is_open:
            self.is_open = False
            self._enter("close")

    def is_alive(self):
        return {"is_alive": self.is_open and not (self.folder / "off").exists()}

    def get_facts(self):
        self._enter("get_facts")
        return {"hostname": self.folder.name, "vendor": "Folder", "interface_list": ["e0"]}

    def cli(self, commands, encoding="text"):
        self._enter("cli")
        with (self.folder / "commands").open("a") as log:
            log.writelines(f"{command}\n" for command in commands)
        return dict.fromkeys(commands, self.folder.name)

    def get_ntp_servers(self):
        lines = self._read("running").splitlines()
        return {line.split()[-1]: {} for line in lines if line.startswith("ntp server")}

    def get_bgp_neighbors_detail(self, neighbor_address=""):
        return {"global": {64496: [{"remote_address": neighbor_address}]}}

    def get_bgp_config(self, group="", neighbor=""):
        groups = {"transit": {"remote_as": 64496}, "peers": {"remote_as": 64497}}
        return {group: groups[group]} if group else groups

    def get_lldp_neighbors_detail(self, interface=""):
        return {f"e{n}": [{"remote_system_name": f"switch{n}"}] for n in (1, 2)}

    def ping(self, destination, source="", ttl=255, timeout=2, size=100, count=5, vrf=""):
        return {"success": {"probes_sent": count, "asked": [destination, source, ttl, size, vrf]}}

    def traceroute(self, destination, source="", ttl=255, timeout=2, vrf=""):
        return {"success": {"asked": [destination, source, ttl, timeout, vrf]}}

    def get_route_to(self, destination="", protocol="", longer=False):
        return {destination: [{"protocol": protocol}]}

    def get_arp_table(self, vrf=""):
        return [{"interface": f"e{n}", "ip": f"192.0.2.{n}", "mac": ""} for n in (1, 2)]

    def load_merge_candidate(self, filename=None, config=None):
        known = (self._read("candidate") or self._read("running")).splitlines()
        lines = dict.fromkeys([*known, *config.splitlines()])
        (self.folder / "candidate").write_text("".join(f"{line}\n" for line in lines))
        self._enter("load")

    def load_replace_candidate(self, filename=None, config=None):
        (self.folder / "candidate").write_text(config)
        self._enter("load")

    def compare_config(self):
        self._enter("compare")
        old = self._read("running").splitlines()
        new = self._read("candidate").splitlines() or old
        removed = [f"-{line}" for line in old if line not in new]
        return "\n".join(removed + [f"+{line}" for line in new if line not in old])

    def commit_config(self, message="", revert_in=None):
        self._enter("commit")
        (self.folder / "previous").write_text(self._read("running"))
        (self.folder / "candidate").replace(self.folder / "running")
        if revert_in:
            (self.folder / "pending").write_text(str(revert_in))

    def has_pending_commit(self):
        return (self.folder / "pending").exists()

    def confirm_commit(self):
        (self.folder / "pending").unlink()

    def discard_config(self):
        self._enter("discard")
        (self.folder / "candidate").unlink(missing_ok=True)

    def rollback(self):
        (self.folder / "previous").replace(self.folder / "running")
