"""firewalld, nftables and ipset against transcripts. The virtual machine runs the same for real."""

import socket

import pytest
from support import transcripts
from support.converging import converge, refusal
from support.stand_ins import put_on_path

from saltern.errors import ArgumentError, CommandError
from saltern.host.undo import carry_out
from saltern.modules.firewalld import client
from saltern.modules.firewalld.comparing import rich_rule


@pytest.fixture
def programs(request, monkeypatch):
    yield from transcripts.play(monkeypatch, request.node.name.removeprefix("test_"))


RICH = "rule family=ipv4 service name=ftp source not address='192.0.2.0/24' accept"


def test_firewalld_states(site, programs):
    done = converge(site, "firewalld.service", "app", ports=["81/tcp"], protocols=["gre"])
    assert done["changes"]["ports"] == {"old": [], "new": ["81/tcp"]}
    done = converge(site, "firewalld.service", "app", ports="82/tcp")
    assert done["changes"] == {
        "ports": {"old": ["81/tcp"], "new": ["82/tcp"]},
        "protocols": {"old": ["gre"], "new": []},
    }
    zone = {
        "services": ["app", "ssh"],
        "ports": ["90-99/tcp", "95/tcp"],
        "port_fwd": ["80:8080:tcp", "81:80:tcp:2001:db8::1"],
        "block_icmp": "echo-request",
        "interfaces": ["eth7"],
        "sources": ["00:aa:00:00:00:01"],
        "rich_rules": [RICH],
    }
    done = converge(site, "firewalld.present", "lab", masquerade=True, default=True, **zone)
    assert done["changes"]["services"] == {"old": [], "new": ["app", "ssh"]}
    assert done["changes"]["default"] == {"old": "public", "new": "lab"}
    assert site.call("firewalld.list_services", permanent=False) == ["app", "ssh"]
    pruning = {f"prune_{key}": True for key in zone}
    assert site.state("firewalld.present", "lab", **zone, **pruning)["changes"] == {}
    done = converge(site, "firewalld.present", "lab", masquerade=False, services="ssh", **pruning)
    assert done["changes"]["services"] == {"old": ["app", "ssh"], "new": ["ssh"]}
    assert done["changes"]["rich_rules"]["new"] == done["changes"]["port_fwd"]["new"] == []

    failed = site.state("firewalld.present", "lab", services=["http", "htps"])
    assert "INVALID_SERVICE" in failed["comment"]
    assert failed["changes"] == {"services": {"old": ["ssh"], "new": ["ssh", "http"]}}
    assert site.call("firewalld.list_services", permanent=False) == ["http", "ssh"]
    assert "PORT:TO_PORT" in refusal(site, "firewalld.present", "lab", port_fwd=["80"])
    assert site.call("firewalld.set_default_zone", "public") == "success"
    assert site.call("firewalld.delete_zone", "lab", restart=False) == "success"
    assert site.call("firewalld.delete_service", "app") == "success"


def test_firewalld_functions(site, programs):
    assert site.call("firewalld.version")[0].isdecimal()
    assert site.call("firewalld.default_zone") == "public"
    assert "echo-request" in site.call("firewalld.get_icmp_types")
    assert site.call("firewalld.new_service", "app", restart=False) == "success"
    assert "app" in site.call("firewalld.get_services")
    assert site.call("firewalld.new_zone", "lab") == "success"
    assert "lab" in site.call("firewalld.get_zones", permanent=False)
    rule = 'rule protocol value="gre" accept'
    forward = {"Source port": "80", "Protocol": "tcp", "Destination port": "81"}
    for adder, getter, remover, item, listed in [
        ("add_service_port", "get_service_ports", "remove_service_port", "81/tcp", None),
        ("add_service_protocol", "get_service_protocols", "remove_service_protocol", "gre", None),
        ("add_port", "list_ports", "remove_port", "81/udp", None),
        ("block_icmp", "list_icmp_block", "allow_icmp", "redirect", None),
        ("add_interface", "get_interfaces", "remove_interface", "eth8", None),
        ("add_source", "get_sources", "remove_source", "192.0.2.0/24", None),
        ("add_rich_rule", "get_rich_rules", "remove_rich_rule", rule, None),
        ("add_port_fwd", "list_port_fwd", "remove_port_fwd", [80, 81], forward),
    ]:
        owner, args = "app" if "service" in adder else "lab", item if listed else [item]
        assert site.call(f"firewalld.{adder}", owner, *args) == "success"
        expected = listed | {"Destination address": ""} if listed else item
        assert site.call(f"firewalld.{getter}", owner) == [expected]
        assert site.call(f"firewalld.{remover}", owner, *args) == "success"
    assert site.call("firewalld.add_service", "ssh", "lab", permanent=False) == "success"
    assert site.call("firewalld.add_masquerade", "lab", permanent=False) == "success"
    assert site.call("firewalld.get_masquerade", "lab") is False
    assert site.call("firewalld.make_permanent") == "success"
    assert site.call("firewalld.list_all", "lab")["lab"]["masquerade"] == ["yes"]
    assert site.call("firewalld.list_zones")["lab"]["services"] == ["ssh"]
    assert site.call("firewalld.remove_service", "ssh", "lab") == "success"
    assert site.call("firewalld.remove_masquerade", "lab") == "success"
    assert site.call("firewalld.delete_zone", "lab", restart=False) == "success"
    assert site.call("firewalld.delete_service", "app", restart=False) == "success"
    assert site.call("firewalld.reload_rules") == "success"


NFT_RULES = [
    {"if": "lo", "jump": "ACCEPT"},
    {"match": "state", "connstate": "RELATED,ESTABLISHED", "jump": "accept"},
    {"proto": "tcp", "dports": [443, 80], "source": "192.0.2.1/32", "counter": None},
    {"proto": "udp", "dport": "10:20", "sport": 53, "comment": "a; b", "jump": "drop"},
    {"proto": "tcp", "dport": "ssh", "source": "2001:DB8::/32", "jump": "jump services"},
    {"proto": "udp", "jump": "reject"},
    {"proto": "tcp", "dport": 23, "jump": "reject", "reject-with": "tcp reset"},
    {"proto": "icmp", "icmp-type": "echo-request,echo-reply", "jump": "accept"},
]


def test_nftables_states(site, programs):
    inet, saved = {"family": "inet"}, site.work / "rules.nft"
    where = {"chain": "fw", **inet}
    assert site.state("nftables.append", "early", test=True, jump="drop", **where)["result"] is None
    assert "does not exist" in refusal(site, "nftables.append", "early", jump="drop", **where)
    assert converge(site, "nftables.table_present", "filter", **inet)["changes"] == {
        "locale": "filter"
    }
    hook = {"table_type": "filter", "hook": "forward", "priority": -10}
    assert converge(site, "nftables.chain_present", "fw", **hook, **inet)["changes"]
    assert converge(site, "nftables.chain_present", "services", **inet)["changes"]
    for rule in NFT_RULES:
        assert converge(site, "nftables.append", "rule", **rule, **where)["changes"]
    assert converge(site, "nftables.insert", "first", of="eth9", jump="drop", **where)["changes"]
    assert converge(site, "nftables.set_policy", "p", policy="DROP", save=str(saved), **where)
    assert 'policy drop;\n\t\toifname "eth9" drop\n' in saved.read_text()
    assert "busy" in refusal(site, "nftables.chain_absent", "services", **inet)
    assert "dprot" in refusal(site, "nftables.append", "typo", dprot=1, jump="accept", **where)
    assert converge(site, "nftables.delete", "rule", **NFT_RULES[4], **where)["changes"]
    handle, *others = site.call("nftables.list_rules", **inet)["fw"]
    assert len(others) == len(NFT_RULES) - 1
    assert converge(site, "nftables.delete", "first", position=handle, **where)["changes"]
    assert converge(site, "nftables.chain_absent", "services", **inet)["changes"]
    assert converge(site, "nftables.flush", "all", **inet)["changes"]
    assert converge(site, "nftables.table_absent", "filter", **inet)["changes"]
    assert "does not exist" in refusal(site, "nftables.flush", "all", **inet)
    assert site.state("nftables.flush", "all", ignore_absence=True, **inet)["result"] is True


def test_nftables_functions(site, programs):
    saved, rule = str(site.work / "rules.nft"), "tcp dport 22 accept"
    assert site.call("nftables.version").startswith("v")
    assert site.call("nftables.new_table", "lab")["result"] is True
    assert site.call("nftables.check_table", "la")["result"] is False
    assert [each["name"] for each in site.call("nftables.list_tables")] == ["lab"]
    assert site.call("nftables.new_chain", "lab", "out", "nat", "output", 0)["result"] is True
    assert site.call("nftables.check_chain", "lab", "out")["result"] is True
    assert site.call("nftables.set_policy", "lab", "out", "accept") is True
    assert site.call("nftables.get_policy", "lab", "out") == "accept"
    assert site.call("nftables.append", "lab", "out", rule)["result"] is True
    # Only nft knows that this is the same rule.
    again = site.call("nftables.append", "lab", "out", "tcp dport 0x16 accept")
    assert again["comment"].endswith("already exists")
    assert site.call("nftables.check", "lab", "out", "dport 22 accept")["result"] is False
    handle = site.call("nftables.get_rule_handle", "lab", "out", rule)["handle"]
    assert site.call("nftables.insert", "lab", "out", handle, "counter")["result"] is True
    assert site.call("nftables.get_rules")[0].count("dport 22") == 1
    assert sum("rule" in each for each in site.call("nftables.get_rules_json")) == 2
    for keywords in [
        {"jump": "dnat", "to-destination": "192.0.2.1:80"},
        {"jump": "redirect", "to-port": 81},
    ]:
        nat = site.call("nftables.build_rule", proto="tcp", dport=9, **keywords)["rule"]
        assert site.call("nftables.append", "lab", "out", nat)["result"] is True
        assert site.call("nftables.check", "lab", "out", nat)["result"] is True
    assert site.call("nftables.is_saved", saved) is False
    assert rule in site.call("nftables.save", saved)
    assert site.call("nftables.get_saved_rules", saved)[0] == "table ip lab {\n"
    assert site.call("nftables.delete", "lab", "out", rule=rule)["result"] is True
    assert site.call("nftables.flush", "lab", "out")["result"] is True
    assert site.call("nftables.delete_chain", "lab", "out")["result"] is True
    assert site.call("nftables.delete_table", "lab")["result"] is True


def test_ipset(site, programs):
    nets, hosts = {"set_name": "nets"}, {"set_name": "hosts"}
    assert site.state("ipset.present", "x", test=True, entry="::1", **nets)["result"] is None
    assert "does not exist" in refusal(site, "ipset.present", "x", entry="::1", **nets)
    assert converge(site, "ipset.set_present", "nets", set_type="hash:net", comment=True)["changes"]
    entries = ["192.0.2.0/24", "192.0.2.7/32", "10.0.0.1-10.0.0.6"]
    assert converge(site, "ipset.present", "x", entry=entries, comment="a b", **nets)["changes"]
    assert converge(site, "ipset.absent", "x", entry="192.0.2.7", **nets)["changes"]
    assert site.call("ipset.test", "nets", "192.0.2.7") is True
    assert site.call("ipset.check", "nets", "192.0.2.7") is False
    assert converge(site, "ipset.flush", "nets")["changes"] == {"locale": "nets"}
    assert converge(site, "ipset.set_absent", "nets")["changes"]

    assert site.call("ipset.version").startswith("v")
    assert site.call("ipset.new_set", "old", "hash:ip,port", timeout=0) is True
    assert site.call("ipset.rename_set", "old", "hosts") is True
    assert site.call("ipset.check_set", "old") is False
    assert site.call("ipset.add", "hosts", "192.0.2.1,80 timeout 900") == "Success"
    assert converge(site, "ipset.present", "x", entry="192.0.2.0/31,80-81", **hosts)["changes"]
    assert site.call("ipset.count", "hosts") == 4
    assert site.call("ipset.delete", "hosts", "192.0.2.1,80") == "Success"
    assert converge(site, "ipset.absent", "x", entry="192.0.2.0/31,80", **hosts)["changes"]
    assert "Syntax error" in refusal(site, "ipset.present", "x", entry="192.0.2.1", **hosts)
    assert [each["Type"] for each in site.call("ipset.list_sets")] == ["hash:ip,port"]
    assert site.call("ipset.flush") is True
    assert site.call("ipset.delete_set", "hosts") is True


@pytest.mark.parametrize(
    "keywords",
    [{"jump": "accept; flush ruleset"}, {"if": "lo\n"}, {"comment": 'a" drop'}, {"dport": 22}],
)
def test_a_value_cannot_widen_an_nftables_rule(site, keywords):
    with pytest.raises(ArgumentError):
        site.call("nftables.build_rule", **keywords)


def test_rich_rules_differ_by_more_than_their_words():
    rule = "rule source address={} destination address={} accept"
    assert rich_rule(rule.format("a", "b")) != rich_rule(rule.format("b", "a"))


def test_a_stopped_firewalld_fails_only_a_real_run(site, monkeypatch):
    put_on_path(site, monkeypatch, "firewall-cmd", "echo FirewallD is not running >&2; exit 252")
    assert site.state("firewalld.present", "public", test=True)["result"] is None
    assert "not running" in refusal(site, "firewalld.present", "public")
    with pytest.raises(CommandError, match="not running"):
        site.call("firewalld.get_zones")


def test_undoing_firewalld_restores_its_folder_and_then_its_running_settings(site, monkeypatch):
    script = f"""case "$*" in
        --list-all-zones) printf 'lab (active)\\n  ports: 1/tcp 2/tcp\\n  masquerade: yes\\n';;
        --permanent*) printf 'lab\\n  ports: 1/tcp\\n  masquerade: no\\n';;
        *) echo "$*" >> {site.root}/calls;;
    esac"""
    put_on_path(site, monkeypatch, "firewall-cmd", script)
    monkeypatch.setattr(client, "CONFIG_FOLDER", str(site.work))
    zone = site.write("work/zones/lab.xml", "old")
    saved = client.undo()
    zone.write_text("new")
    site.write("work/zones/added.xml", "")
    assert carry_out([saved]) == []
    assert (list(zone.parent.iterdir()), zone.read_text()) == ([zone], "old")
    assert (site.root / "calls").read_text().splitlines() == [
        "--reload",
        "--zone=lab --add-masquerade",
        "--zone=lab --add-port=2/tcp",
    ]


def test_firewall_check(site):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        assert site.state("firewall.check", "127.0.0.1", port=port)["result"] is True
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        assert site.state("firewall.check", "127.0.0.1", port=port, test=True)["result"] is True
        assert "Unable to connect" in refusal(site, "firewall.check", "127.0.0.1", port=port)
