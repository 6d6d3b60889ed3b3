"""NTP, SNMP, users and probes, with the templates of NAPALM's Junos driver and no device."""

import pytest
from support.converging import converge, refusal

from saltern.minion.node import MinionNode


class Router:
    """Its getters answer from `facts`. `commits` holds each text that was committed."""

    def __init__(self):
        self.facts, self.commits, self.candidate = {}, [], ""

    def __del__(self):
        pass

    def handle(self, interface):
        return self

    def call(self, interface, method, /, *args, **kwargs):
        if method.startswith("get_"):
            return self.facts[method.removeprefix("get_")]
        return getattr(self, method)(*args, **kwargs)

    def load_merge_candidate(self, config):
        self.candidate = " ".join(config.split())

    def load_replace_candidate(self, config):
        self.candidate = "" if config == self.facts["config"]["running"] else config

    def compare_config(self):
        return self.candidate

    def discard_config(self):
        self.candidate = ""

    def commit_config(self):
        self.commits.append(self.candidate)


@pytest.fixture
def router(monkeypatch):
    from napalm.junos import JunOSDriver

    router = type("JunosRouter", (Router, JunOSDriver), {})()
    monkeypatch.setattr(MinionNode, "device", router, raising=False)
    return router


pytestmark = pytest.mark.no_second_run("the getters do not follow the commits")


def test_ntp(site, router):
    router.facts = {"ntp_servers": {"192.0.2.1": {}, "2001:db8::1": {}}, "ntp_peers": {}}
    assert (
        site.state("netntp.managed", "t", servers=["192.0.2.1", "2001:DB8:0::1"])["changes"] == {}
    )
    done = site.state("netntp.managed", "t", servers=["192.0.2.2", "2001:db8::1"], peers=[])
    assert done["changes"] == {"servers": {"added": ["192.0.2.2"], "removed": ["192.0.2.1"]}}
    assert "server 192.0.2.2;" in router.commits[0]
    assert "delete: server 192.0.2.1;" in router.commits[1]
    assert "Give 'peers'" in refusal(site, "netntp.managed", "t")
    router.facts["ntp_stats"] = [{"remote": "a"}, {"remote": "b"}]
    assert site.call("ntp.stats", "b")["out"] == [{"remote": "b"}]


def test_users(site, router):
    router.facts["users"] = {"ada": {"level": 15, "password": "$1$a"}, "bob": {"level": 1}}
    same = {"users": {"ada": {"level": 15}}, "defaults": {"bob": {"level": 1}}}
    assert site.state("netusers.managed", "u", **same)["changes"] == {}
    done = site.state("netusers.managed", "u", users={"ada": {"level": 15, "password": "$1$b"}})
    assert done["changes"] == {
        "updated": {"ada": {"password": "<redacted>"}},
        "removed": {"bob": {"level": 1}},
    }
    assert "$1$b" in router.commits[0]
    assert "delete: user bob" in router.commits[1]
    assert "every user" in refusal(site, "netusers.managed", "u", users={})
    assert site.call("users.config")["out"].keys() == {"ada", "bob"}


def test_snmp(site, router):
    old = {"old": {"mode": "ro", "acl": "N/A"}}
    router.facts["snmp_information"] = {"location": "Rome", "contact": "", "community": old}
    same = {"location": "Rome", "community": "old"}
    assert site.state("netsnmp.managed", "s", config=same)["changes"] == {}
    config = {"location": "Paris", "community": [{"new": {"mode": "read-write"}}]}
    assert site.state("netsnmp.managed", "s", config=config)["changes"] == {
        "added": {"community": {"new": {"mode": "rw"}}},
        "updated": {"location": "Paris"},
        "removed": {"community": old},
    }
    assert "delete: community old" in router.commits[2]
    assert "at least a community" in refusal(site, "netsnmp.managed", "s")
    assert site.call("snmp.config")["out"]["location"] == "Rome"
    assert 'contact "ada"' in site.call("snmp.update_config", contact="ada")["diff"]
    assert 'delete: contact "ada"' in site.call("snmp.remove_config", contact="ada")["diff"]


@pytest.mark.parametrize(
    ("function", "argument", "text"),
    [
        ("ntp.set_servers", "192.0.2.7", "server 192.0.2.7"),
        ("ntp.set_peers", "192.0.2.7", "peer 192.0.2.7"),
        ("ntp.delete_servers", "192.0.2.7", "delete: server 192.0.2.7"),
        ("ntp.delete_peers", "192.0.2.7", "delete: peer 192.0.2.7"),
        ("users.set_users", {"ada": {"level": 15}}, "user ada"),
        ("users.delete_users", {"ada": {}}, "delete: user ada"),
        ("probes.set_probes", {"up": {"dns": {"target": "192.0.2.7"}}}, "192.0.2.7"),
        ("probes.delete_probes", {"up": {"dns": {}}}, "delete"),
        ("probes.schedule_probes", {"up": {"dns": {}}}, ""),
    ],
)
def test_the_drivers_template_is_loaded(site, router, function, argument, text):
    reply = site.call(function, argument, test=True)
    assert (reply["result"], text in reply["diff"], router.commits) == (True, True, [])


def test_probes_are_read(site, router):
    router.facts = {"probes_config": {"up": {}}, "probes_results": {"up": {"rtt": 1}}}
    assert site.call("probes.config")["out"] == {"up": {}}
    assert site.call("probes.results")["out"] == {"up": {"rtt": 1}}


def test_the_configuration_is_saved_and_edited(site, router):
    router.facts["config"] = {"running": "hostname r1\n", "startup": ""}
    path = site.work / "r1.cfg"
    converge(site, "netconfig.saved", path, mode="600")
    assert (path.read_text(), path.stat().st_mode) == ("hostname r1\n", 0o100600)
    assert "empty" in refusal(site, "netconfig.saved", path, source="startup")
    assert site.call("net.replace_pattern", "r9", "r2")["already_configured"] is True
    assert site.state("netconfig.replace_pattern", "e", pattern="r1", repl="r2")["result"] is True
    assert router.commits == ["hostname r2\n"]


def test_a_block_is_replaced_and_then_committed(site, router):
    router.facts = {"config": {"running": "! A\nold\n! B\n"}, "optics": {"e0": {}}}
    assert site.call("net.config_control") == [
        False,
        "Configuration was not changed on the device.",
    ]
    loaded = site.call("net.blockreplace", "! A", "! B", "new\n", commit=False)
    assert (loaded["diff"], router.commits) == ("! A\nnew\n! B\n", [])
    assert site.call("net.config_changed") == [True, ""]
    assert (site.call("net.config_control"), router.commits) == ([True, ""], [loaded["diff"]])
    assert site.call("net.optics")["out"] == {"e0": {}}
