import os
import shlex

import pytest
from support.throwaway import require_tools, throwaway

from saltern.errors import ArgumentError
from saltern.modules.iptables.rules import parse_saved


@pytest.mark.parametrize(
    ("keywords", "rule"),
    [
        ({"jump": "ACCEPT", "dport": 22, "proto": "tcp"}, "-p tcp --dport 22 --jump ACCEPT"),
        (
            {"if": "not lo", "connstate": "NEW", "source": "! 10.0.0.0/8"},
            "! -i lo -m state --state NEW ! --source 10.0.0.0/8",
        ),
        ({"protocol": "tcp", "dports": [80, 443]}, "-p tcp -m multiport --dports 80,443"),
        ({"match": "comment", "comment": "a"}, '-m comment --comment "a"'),
        (
            {"log-prefix": "in: ", "target": "LOG", "syn": None},
            '--syn --jump LOG --log-prefix "in: "',
        ),
        (
            {"to-ports": 80, "jump": "REDIRECT", "tcp-flags": "SYN,RST SYN"},
            "--tcp-flags SYN,RST SYN --jump REDIRECT --to-ports 80",
        ),
    ],
)
def test_rules_read_as_salt_writes_them(site, keywords, rule):
    assert site.call("iptables.build_rule", **keywords) == rule


def test_a_comment_stays_one_word(site):
    text = '-x" --jump \\ "DROP'
    assert shlex.split(site.call("iptables.build_rule", comment=text))[3:] == [text]


@pytest.mark.parametrize(
    "keywords", [{"source": "::1 -j DROP"}, {"comment": "a\nb"}, {"a b": 1}, {"match": "-F"}]
)
def test_a_value_cannot_add_an_option_or_a_line(site, keywords):
    with pytest.raises(ArgumentError):
        site.call("iptables.build_rule", **keywords)


def test_reading_saved_rules():
    text = "*filter\n:INPUT DROP [1:2]\n"
    text += '-A INPUT ! -s 10.0.0.0/8 -m comment --comment "-a b" -j ACCEPT\n'
    rule = {
        "source": ["! 10.0.0.0/8"],
        "match": ["comment"],
        "comment": ["-a b"],
        "jump": ["ACCEPT"],
    }
    chain = parse_saved(text)["filter"]["INPUT"]
    assert (chain["policy"], chain["rules"], chain["rules_comment"]) == (
        "DROP",
        [rule],
        {"-a b": rule},
    )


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
      iptables.append: [chain: INPUT, family: ipv6, source: '::1', jump: ACCEPT, save: /srv/six]
"""


@pytest.mark.system
@pytest.mark.skipif(
    "SALTERN_TEST_IN_VM" not in os.environ, reason="loads firewall rules into the running kernel"
)
def test_a_real_firewall():
    require_tools("iptables", "ip6tables")
    with throwaway() as root:
        predicted = root.apply(FIREWALL, test=True)
        assert {each["result"] for each in predicted.values()} == {None}, predicted
        assert "WEB" not in root.run(["iptables", "-S"]).stdout
        done = root.apply(FIREWALL)
        assert [each["comment"] for each in done.values() if not each["result"]] == []
        assert (done["web"]["changes"], done["several"]["changes"]) == (
            {"locale": "web"},
            {"locale": ["a"]},
        )
        assert {each["result"] for each in root.apply(FIREWALL, test=True).values()} == {True}
        saved = root.salt_call("iptables.get_saved_rules")["filter"]
        assert [rule["jump"] for rule in saved["INPUT"]["rules"]] == [["ACCEPT"], ["WEB"]]
        assert saved["FORWARD"]["policy"] == "DROP"
        assert "-A INPUT -s ::1/128 -j ACCEPT" in root.read("/srv/six")

        assert (
            "unknown option"
            in root.state("iptables.append", "x", chain="INPUT", bogus=1)["comment"]
        )
        assert root.state("iptables.chain_absent", "WEB")["result"] is False
        assert "192.0.2.1" in root.run(["iptables", "-S", "WEB"]).stdout
        undo = """
            loopback: {iptables.delete: [chain: INPUT, if: lo, jump: ACCEPT]}
            flush: {iptables.flush: [chain: INPUT]}
            WEB: iptables.chain_absent
        """
        assert all(each["changes"] for each in root.apply(undo).values())
        assert {each["result"] for each in root.apply(undo, test=True).values()} == {True}
