import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import TargetError
from saltern.targeting.expression import TARGET_TYPES, Facts, parse_target

WEB = Facts(
    "web01",
    grains={"os": "Debian", "roles": ["web"], "site": {"city": "Oslo"}, "ipv4": ["10.0.0.5", 7]},
    pillar={"stage": "prod"},
    labels={"role": "front"},
)
GROUPS = {
    "either": "web* or db*",
    "names": ["web01", "db01"],
    "outer": "N@either and not N@names",
    "none": [],
    "a": "N@b",
    "b": "web* or N@a",
}


@pytest.mark.parametrize(
    ("tgt_type", "tgt", "matches"),
    [
        ("glob", "web0[12]", True),
        ("glob", "web", False),
        ("pcre", "web", True),
        ("pcre", "01", False),
        ("list", "db01,web01", True),
        ("list", ["web0", 1], False),
        ("grain", "os:deb*", True),
        ("grain", "site:city", True),
        ("grain", "role:front", False),
        ("grain_pcre", r"os:\D+$", True),
        ("pillar", "stage:pr*", True),
        ("pillar_exact", "stage:pr*", False),
        ("pillar_pcre", "stage:pr.d", True),
        ("label", "role:front", True),
        ("label", "os:Debian", False),
        ("ipcidr", "10.0.0.0/29", True),
        ("ipcidr", "10.0.0.0/30", False),
        ("ipcidr", "::/0", False),
        ("nodegroup", "names", True),
        ("nodegroup", "outer", False),
        ("nodegroup", "none", False),
        ("compound", "N@either and db*", False),
        ("compound", "A@role:fr* and G|@site|city|oslo", True),
        ("compound", ["G@os:Red Hat", "or", "M@web01"], True),
        ("compound_pillar_exact", "I@stage:pr*", False),
        ("compound_pillar_exact", "I@stage:prod", True),
    ],
)
def test_matching(tgt_type, tgt, matches):
    assert parse_target(tgt, tgt_type, GROUPS).matches(WEB) is matches


@pytest.mark.parametrize(
    ("tgt", "cause"),
    [
        ("", "ends where"),
        ("a and", "ends where"),
        ("a b", "missing before 'b'"),
        ("( a", "never closed"),
        ("a )", "closes nothing"),
        ("or a", "stands where"),
        ("not (a or b)", "need a space"),
        ("G@os", "key:value"),
        ("E@(", "bad regular expression"),
        ("P@os:(", "bad regular expression"),
        ("S@10.0.0.1/8", "host bits"),
        ("R@%cluster", "does not support"),
        ("N@name", "Did you mean 'names'"),
        ("N@a", "a -> b -> a"),
        pytest.param("( " * 5000, "nested", id="brackets"),
        pytest.param("not " * 5000, "nested", id="negations"),
        pytest.param("a" * 2_000_000, "longer", id="length"),
        pytest.param("G@" + "a:" * 100, "parts", id="key path"),
        pytest.param("G@" + "*:" * 10, "keys", id="wildcard keys"),
        ({"a": 1}, "must be text"),
    ],
)
def test_a_bad_target_names_its_fault(tgt, cause):
    with pytest.raises(TargetError, match=cause):
        parse_target(tgt, "compound", GROUPS)


def test_nodegroups_that_double_at_each_level_are_refused():
    groups = {f"g{n}": f"N@g{n + 1} or N@g{n + 1}" for n in range(40)} | {"g40": ["a"] * 100}
    with pytest.raises(TargetError, match="words"):
        parse_target("g0", "nodegroup", groups)


def test_a_long_chain_of_ids_is_bounded_by_them():
    ids = [f"web{n:02}" for n in range(10_000)]
    target = parse_target(" or ".join(ids), "compound")
    assert target.ids == set(ids)
    assert all(target.matches(Facts(each)) for each in ids)


def test_pillar_is_not_read_when_cheaper_data_decides():
    class WithoutPillar:
        id, grains = WEB.id, WEB.grains

    target = parse_target("I@stage:prod and G@os:Fedora", "compound")
    assert target.uses == {"pillar", "grains"}
    assert not target.matches(WithoutPillar())


FLEET = [Facts(name, {"n": n}) for name in ("a1", "a2", "b1") for n in (1, 2)]
TERMS = {
    "a1": {0, 1},
    "b1": {4, 5},
    "a*": {0, 1, 2, 3},
    "L@a2,b1": {2, 3, 4, 5},
    "E@.1": {0, 1, 4, 5},
    "G@n:1": {0, 2, 4},
}
PRECEDENCE = {"or": 0, "and": 1, "not": 2, "term": 3}


def _inside(operator, part):
    text, _, kind = part
    return f"( {text} )" if PRECEDENCE[kind] < PRECEDENCE[operator] else text


def _combine(operator, left, right):
    if operator == "not":
        return f"not {_inside('not', left)}", set(range(len(FLEET))) - left[1], "not"
    members = left[1] | right[1] if operator == "or" else left[1] & right[1]
    return f"{_inside(operator, left)} {operator} {_inside(operator, right)}", members, operator


expressions = st.recursive(
    st.sampled_from([(text, members, "term") for text, members in TERMS.items()]),
    lambda parts: st.builds(_combine, st.sampled_from(["and", "or", "not"]), parts, parts),
    max_leaves=12,
)


@given(expressions)
def test_a_compound_is_set_algebra(expression):
    text, members, _ = expression
    target = parse_target(text, "compound")
    assert {at for at, minion in enumerate(FLEET) if target.matches(minion)} == members
    assert target.ids is None or {FLEET[at].id for at in members} <= target.ids
    assert target.uses == ({"grains"} if "G@" in text else set())


@given(expressions, expressions)
def test_a_nodegroup_is_its_definition_in_brackets(group, other):
    target = parse_target(f"not N@g and ( {other[0]} )", "compound", {"g": f"( {group[0]} )"})
    assert {at for at, each in enumerate(FLEET) if target.matches(each)} == other[1] - group[1]


PIECES = [" ", " and ", " or ", "not ", "( ", " )", *"GPIJLNSEA@:*?([\\|,/0\0é", "G@os:", "N@a"]


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_parses_or_is_refused(text):
    for tgt_type in TARGET_TYPES:
        try:
            target = parse_target(text, tgt_type, GROUPS)
        except TargetError as error:
            assert str(error)
        else:
            assert target.matches(WEB) in (True, False)
