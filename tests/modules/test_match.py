import pytest

from saltern.errors import ArgumentError
from saltern.minion.node import MinionNode


@pytest.fixture
def site(site, monkeypatch):
    site.configure(grains={"role": "db", "ipv4": ["192.0.2.7"]})
    site.write("pillar/top.sls", "base: {'*': [a]}")
    site.write("pillar/a.sls", "app: {stage: production}")
    monkeypatch.setattr(MinionNode, "labels", lambda self, ctx: {"rack": "r12"})
    return site


@pytest.mark.parametrize(
    ("function", "matching", "other"),
    [
        ("glob", "web*", "web"),
        ("pcre", r"web\d+", "example"),
        ("pcre", ".*test$", "("),
        ("list", "db01,web01.example.test", "web01"),
        ("list", ["web01.example.test"], ["web*"]),
        ("ipcidr", "192.0.2.0/29", "192.0.2.8/29"),
        ("grain", "role:d*", "role:web"),
        ("grain_pcre", "role:(db|web)", "role:b"),
        ("pillar", "app:stage:prod*", "app:stage:prod"),
        ("pillar_pcre", "app:stage:prod", "app:stage:test"),
        ("label", "rack:r1?", "role:db"),
        ("compound", "web* and G@role:db", "web* and not G@role:db"),
    ],
)
def test_targets(site, function, matching, other):
    assert site.call(f"match.{function}", matching) is True
    assert site.call(f"match.{function}", other) is False


@pytest.mark.parametrize(
    ("function", "args", "want"),
    [
        ("filter_by", [{"db*": 1, "G@role:db": 2, "web*": 3}], 2),
        ("filter_by", [{"db*": 1, "default": 0}], 0),
        ("filter_by", [{"db*": {"a": 1}}, "glob", "db01", {"b": 2}], {"a": 1, "b": 2}),
        ("search_by", [{"a": ["web*", "w*"], "b": ["db*"], "c": "*"}], ["a", "a", "c"]),
        ("search_by", [{"b": ["db*"]}], None),
        ("ifelse", ["db*", 1, "web*", 2, 3], 2),
        ("ifelse", [False, 1, 3], 3),
    ],
)
def test_choices(site, function, args, want):
    assert site.call(f"match.{function}", *args) == want


@pytest.mark.parametrize(
    ("function", "args", "message"),
    [("filter_by", ["web*"], "'lookup' must be a mapping"), ("ifelse", ["*", 1], "takes pairs")],
)
def test_bad_arguments(site, function, args, message):
    with pytest.raises(ArgumentError, match=message):
        site.call(f"match.{function}", *args)
