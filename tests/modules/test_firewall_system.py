"""The iptables functions and states, against a stand-in that keeps its rules in a file."""

import sys
from pathlib import Path

import pytest
from support import fake_iptables
from support.converging import converge, refusal
from support.stand_ins import install, take_calls
from support.throwaway import throwaway

pytestmark = pytest.mark.system

SSH, TELNET = "-p tcp --dport 22 -j ACCEPT", "-p tcp --dport 23 -j ACCEPT"


@pytest.fixture(scope="module")
def prepared():
    with throwaway() as made:
        made.write("/opt/fake_iptables.py", Path(fake_iptables.__file__).read_bytes())
        for name in ("iptables", "iptables-save", "ip6tables", "ip6tables-save"):
            install(made, name, f'exec {sys.executable} -IS /opt/fake_iptables.py {name} "$@"')
        assert made.salt_call("iptables.version") == "v1.8.9"
        assert take_calls(made) == ["iptables --version"]
        yield made


@pytest.fixture
def root(prepared):
    prepared.run(["sh", "-c", "rm -f /run/ip*tables.json /etc/iptables/* /calls"])
    return prepared


def iptables(root, *commands):
    script = "; ".join(f"iptables --wait -t filter {command}" for command in commands)
    return root.run(["sh", "-ec", script]).stdout.splitlines()


def changes_made(root):
    calls = (call.replace(" --wait -t filter", "") for call in take_calls(root))
    return [call for call in calls if call.split()[1:2] not in ([], ["-C"], ["-S"])]


def test_rules(root):
    call = root.salt_call
    assert call("iptables.version", "ipv6") == "v1.8.9"
    assert call("iptables.append", "filter", "INPUT", SSH) is True
    assert call("iptables.append", "filter", "INPUT", SSH) is False
    assert call("iptables.insert", "filter", "INPUT", -1, TELNET) == ""
    assert call("iptables.check", "filter", "INPUT", TELNET) is True
    assert call("iptables.check", "filter", "INPUT", TELNET, "ipv6") is False
    rules = call("iptables.get_rules")["filter"]["INPUT"]["rules"]
    assert [rule["destination_port"] for rule in rules] == [["23"], ["22"]]
    assert call("iptables.list_rules", "filter", "INPUT") == {"INPUT": rules}
    assert call("iptables.delete", "filter", "INPUT", position=1) == ""
    assert call("iptables.delete_all", "filter", "INPUT", SSH) == ""
    assert "Bad rule" in call("iptables.delete", "filter", "INPUT", rule=SSH)
    assert changes_made(root) == [
        "ip6tables --version",
        f"iptables -A INPUT {SSH}",
        f"iptables -I INPUT 1 {TELNET}",
        "iptables -D INPUT 1",
        *[f"iptables -D INPUT {SSH}"] * 2,
    ]


def test_chains_policies_and_saving(root):
    call = root.salt_call
    assert call("iptables.new_chain", "filter", "WEB") is True
    assert call("iptables.check_chain", "filter", "WEB") is True
    assert call("iptables.flush", "filter", "WEB") == ""
    assert call("iptables.delete_chain", "filter", "WEB") is True
    assert call("iptables.get_policy", "filter", "WEB") is None
    assert call("iptables.set_policy", "filter", "FORWARD", "DROP") == ""
    assert call("iptables.get_policy", "filter", "FORWARD") == "DROP"
    root.run(["sh", "-c", "echo old > /rules; ln -f /rules /twin"])
    assert call("iptables.is_saved", "/rules") is False
    assert call("iptables.save", "/rules") == 'Wrote 4 lines to "/rules"'
    assert call("iptables.get_saved_policy", "filter", "FORWARD", "/twin") == "DROP"
    made = ["-N WEB", "-F WEB", "-X WEB", "-P FORWARD DROP"]
    assert changes_made(root) == [f"iptables {each}" for each in made]


BUILDING = """
    WEB: iptables.chain_present
    web:
      iptables.append: [chain: INPUT, proto: tcp, dport: 80, jump: WEB, comment: it's "web"]
    loopback:
      iptables.insert: [chain: INPUT, if: lo, jump: ACCEPT]
    several:
      iptables.append:
        - save: True
        - rules:
          - {name: a, chain: WEB, source: 192.0.2.1, jump: DROP}
          - {name: b, chain: WEB, source: 192.0.2.1, jump: DROP}
          - {name: c, chain: WEB, source: 192.0.2.1, target: DROP}
          - {name: d, chain: WEB, source: 192.0.2.2, jump: DROP}
    policy:
      iptables.set_policy: [chain: FORWARD, policy: DROP, save: True]
"""


def test_states_build_a_firewall_and_take_it_down(root):
    predicted = root.apply(BUILDING, test=True)
    assert {each["result"] for each in predicted.values()} == {None}
    assert changes_made(root) == []
    done = root.apply(BUILDING)
    names = [each["changes"]["locale"] for each in done.values()]
    assert names == ["WEB", "web", "loopback", ["a", "d"], "policy"]
    assert names == [each["changes"]["locale"] for each in predicted.values()]
    assert done["loopback"]["comment"] == (
        "Set iptables rule for loopback to: /usr/local/sbin/iptables --wait -t filter "
        "-I INPUT 1 -i lo --jump ACCEPT for ipv4"
    )
    assert {each["result"] for each in root.apply(BUILDING, test=True).values()} == {True}
    saved = root.salt_call("iptables.get_saved_rules")["filter"]
    assert [rule["jump"] for rule in saved["INPUT"]["rules"]] == [["ACCEPT"], ["WEB"]]
    assert list(saved["INPUT"]["rules_comment"]) == ['it\'s "web"']
    assert saved["FORWARD"]["policy"] == "DROP"
    assert "other rules jump to it" in refusal(root, "iptables.chain_absent", "WEB")
    assert converge(root, "iptables.flush", "x", chain="INPUT")["changes"] == {"locale": "x"}
    assert converge(root, "iptables.chain_absent", "WEB")["changes"] == {"locale": "WEB"}
    assert iptables(root, "-S") == ["-P INPUT ACCEPT", "-P FORWARD DROP", ""]


def test_deleting_takes_every_copy_or_each_position(root):
    iptables(root, *[f"-A INPUT {TELNET}"] * 3, *(f"-A INPUT -s 192.0.2.{n}" for n in range(3)))
    telnet = {"chain": "INPUT", "protocol": "tcp", "dport": 23, "jump": "ACCEPT"}
    assert converge(root, "iptables.delete", "x", **telnet)["changes"] == {"locale": "x"}
    twice = [{"name": name, "chain": "INPUT", "position": 1} for name in "ab"]
    assert root.state("iptables.delete", "x", rules=twice)["changes"] == {"locale": ["a", "b"]}
    assert iptables(root, "-S INPUT")[1:] == ["-A INPUT -s 192.0.2.2"]
