"""Reverting a firewall that cuts the link, with real daemons and a stand-in for iptables.

As with most real rules, the stand-in's DROP policy blocks only new connections.
"""

import json
import os
import sys
from pathlib import Path

import pytest
from support.fleet import Fleet, Relay, poll, read

IPTABLES = """#!/bin/sh
shift 3; action=$1; shift
case $action in
-S) cat {rules};;
-C) grep -qxF -e "-A $*" {rules};;
-A) echo "-A $*" >> {rules};;
-P) sed -i "1s/.*/-P $*/" {rules};;
esac
"""
OPEN = "-P INPUT ACCEPT\n"
DROP = "drop: {iptables.set_policy: [chain: INPUT, policy: DROP]}\n"
ALLOW = "allow: {iptables.append: [chain: INPUT, source: 127.0.0.1, jump: ACCEPT]}\n"
OTHER = "other: {iptables.append: [chain: INPUT, source: 192.0.2.1, jump: LOG]}\n"


class Filter(Relay):
    def __init__(self, target_port, rules):
        self._rules = rules
        super().__init__(target_port)

    def _serve(self, client):
        rules = read(self._rules)
        if "-P INPUT DROP" in rules and "127.0.0.1" not in rules:
            client.close()
        else:
            super()._serve(client)


class Host:
    def __init__(self, fleet):
        self.rules = fleet.root / "rules"
        programs = {"iptables": IPTABLES, "iptables-restore": "#!/bin/sh\ngrep ^- > {rules}"}
        (folder := fleet.root / "bin").mkdir()
        for name, script in programs.items():
            (folder / name).write_text(script.format(rules=self.rules))
            (folder / name).chmod(0o755)
        fleet.env["PATH"] = f"{folder}:{os.environ['PATH']}"
        self.master = fleet.master()
        self.door = Filter(self.master.ret_port, self.rules)
        fleet.on_close(self.door.close)
        settings = {"master_port": self.door.port, "network_revert_timeout": 2}
        self.minion = fleet.minion("web", self.master, settings)
        self.master.wait_for(["web"])

    def apply(self, sls):
        self.master.write_state("main.sls", sls)
        results = self.master.salt("web", "state.apply", "main", wait=60).data["web"]
        return {result["__id__"]: result for result in results.values()}


@pytest.fixture(scope="module")
def daemons():
    with Fleet(Path(sys.executable).parent) as fleet:
        yield Host(fleet)


@pytest.fixture
def host(daemons):
    daemons.rules.write_text(OPEN)
    return daemons


def test_a_run_that_cuts_the_link_is_reverted_and_fails(host):
    handler = "told: {test.succeed_with_changes: [onfail: [drop]]}\n"
    results = host.apply(f"before: test.succeed_with_changes\n{OTHER}{DROP}{handler}")
    assert host.rules.read_text() == OPEN
    for result in (results["other"], results["drop"]):
        assert (result["result"], result["changes"]) == (False, {})
        assert result["comment"].startswith("The changes to the iptables table filter cut this")
        assert result["comment"].endswith("and were reverted. The master answers again.")
    assert results["before"]["result"] is True
    assert results["told"]["changes"]


def test_closing_and_then_allowing_the_master_costs_two_tries_and_a_converged_run_none(host):
    sls, before = f"{DROP}between: test.nop\n{OTHER}{ALLOW}", host.door.connections
    assert all(result["result"] for result in host.apply(sls).values())
    assert not any(result["changes"] for result in host.apply(sls).values())
    assert host.rules.read_text().startswith("-P INPUT DROP")
    assert host.door.connections - before == 2


def test_nothing_is_reverted_for_a_master_that_was_out_of_reach_before(host):
    host.rules.write_text("-P INPUT DROP\n")
    assert host.apply(OTHER)["other"]["result"] is True
    assert "192.0.2.1" in host.rules.read_text()


def test_salt_call_is_guarded_unless_it_is_local(host):
    closing = ("iptables.set_policy", "filter", "INPUT", "DROP")
    done = host.minion.call(*closing)
    assert (done.returncode, host.rules.read_text()) == (1, OPEN)
    assert "were reverted" in done.text
    assert host.minion.call("--local", *closing).returncode == 0
    assert host.rules.read_text() == "-P INPUT DROP\n"


def test_a_parallel_state_is_reverted_too(host):
    result = host.apply(DROP.replace("DROP", "DROP, parallel: True"))["drop"]
    assert (result["result"], host.rules.read_text()) == (False, OPEN)


def test_a_job_that_dies_is_reverted_with_an_event(host):
    events = host.master.events()
    host.master.write_state("main.sls", DROP + "kill -9 $PPID: cmd.run")
    host.master.salt("--async", "web", "state.apply", "main")
    (event,) = poll(lambda: events.seen("salt/minion/web/reverted"), 60)
    assert "were reverted" in json.dumps(event.data)
    assert host.rules.read_text() == OPEN


def test_a_job_that_waits_for_the_network_is_reverted_meanwhile(host):
    delay = host.minion.config_dir / "minion.d" / "delay.conf"
    delay.parent.mkdir(exist_ok=True)
    delay.write_text("network_revert_delay: 0.2")
    wait = f"until grep -q ACCEPT {host.rules}; do sleep 0.1; done"
    host.master.write_state("main.sls", f"{DROP}wait: {{cmd.run: [name: '{wait}']}}\n{OTHER}")
    try:
        results = host.minion.call("state.apply", "main").data["local"].values()
    finally:
        delay.unlink()
    verdicts = {result["__id__"]: result["result"] for result in results}
    assert verdicts == {"drop": False, "wait": True, "other": True}
    assert host.rules.read_text() == f"{OPEN}-A INPUT --source 192.0.2.1 --jump LOG\n"
