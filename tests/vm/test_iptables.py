import subprocess

import pytest

pytestmark = pytest.mark.vm

FIREWALL = """
    WEB: iptables.chain_present
    web:
      iptables.append: [chain: INPUT, proto: tcp, dports: [80, 443], jump: WEB, comment: it's "web"]
    loopback:
      iptables.insert: [chain: INPUT, position: 1, if: lo, jump: ACCEPT]
    several:
      iptables.append:
        - rules:
          - {name: a, chain: WEB, source: 192.0.2.1, jump: DROP}
          - {name: b, chain: WEB, source: 192.0.2.1, jump: DROP}
    policy:
      iptables.set_policy: [chain: FORWARD, policy: DROP, save: True]
    six:
      iptables.append:
        [chain: INPUT, family: ipv6, source: '::1', jump: ACCEPT, save: @WORK@/six]
"""


@pytest.fixture(autouse=True)
def _no_rules_afterwards():
    yield
    subprocess.run(["nft", "flush", "ruleset"], check=True)


def rules(*chain):
    return subprocess.check_output(["iptables", "-S", *chain], text=True)


def test_a_real_firewall(site):
    predicted = site.apply(FIREWALL, test=True)
    assert {each["result"] for each in predicted.values()} == {None}, predicted
    assert "WEB" not in rules()
    done = site.apply(FIREWALL)
    assert [each["comment"] for each in done.values() if not each["result"]] == []
    assert (done["web"]["changes"], done["several"]["changes"]) == (
        {"locale": "web"},
        {"locale": ["a"]},
    )
    assert {each["result"] for each in site.apply(FIREWALL, test=True).values()} == {True}
    saved = site.call("iptables.get_saved_rules")["filter"]
    assert [rule["jump"] for rule in saved["INPUT"]["rules"]] == [["ACCEPT"], ["WEB"]]
    assert saved["FORWARD"]["policy"] == "DROP"
    assert "-A INPUT -s ::1/128 -j ACCEPT" in (site.work / "six").read_text()

    assert "unknown option" in site.state("iptables.append", "x", chain="INPUT", bogus=1)["comment"]
    assert site.state("iptables.chain_absent", "WEB")["result"] is False
    assert "192.0.2.1" in rules("WEB")
    undo = """
        loopback: {iptables.delete: [chain: INPUT, if: lo, jump: ACCEPT]}
        flush: {iptables.flush: [chain: INPUT]}
        WEB: iptables.chain_absent
    """
    assert all(each["changes"] for each in site.apply(undo).values())
    assert {each["result"] for each in site.apply(undo, test=True).values()} == {True}
