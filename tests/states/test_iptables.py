import shlex

import pytest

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
