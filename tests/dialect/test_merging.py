import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.dialect.keypath import set_path, traverse
from saltern.dialect.merging import STRATEGIES, copy_data, merge, update
from saltern.errors import ArgumentError

keys = st.sampled_from("abc")
leaves = st.none() | st.integers(0, 3) | st.lists(st.integers(0, 3), max_size=3)
values = st.recursive(leaves, lambda inner: st.dictionaries(keys, inner), max_leaves=6)
mappings = st.dictionaries(keys, values)


def containers(value):
    if isinstance(value, dict | list):
        yield id(value)
        for item in value.values() if isinstance(value, dict) else value:
            yield from containers(item)


def leaf_paths(mapping):
    for key, value in mapping.items():
        if isinstance(value, dict):
            yield from (([key, *path], leaf) for path, leaf in leaf_paths(value))
        else:
            yield [key], value


@given(mappings, mappings, st.sampled_from(STRATEGIES), st.booleans())
def test_merging_leaves_and_shares_nothing_of_its_inputs(base, other, strategy, lists):
    before = copy.deepcopy([base, other])
    merged = merge(base, other, strategy, lists)
    assert [base, other] == before
    assert set(containers(merged)).isdisjoint(containers([base, other]))


@given(mappings, mappings)
def test_the_later_value_wins_and_earlier_keys_keep_their_place(base, other):
    merged = merge(base, other)
    assert all(traverse(merged, path, "lost") == leaf for path, leaf in leaf_paths(other))
    assert list(merged) == list(base | other)
    assert all(merged[key] == base[key] for key in base.keys() - other.keys())


@given(mappings, mappings, st.booleans())
def test_merging_again_changes_nothing_and_update_agrees(base, other, lists):
    merged = merge(base, other, merge_lists=lists)
    assert merge(merged, other, merge_lists=lists) == merged
    assert update(copy_data(base), other, lists) == merged


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        ("smart", {"a": {"l": [1, 2], "x": 1}, "n": 2}),
        ("none", {"a": {"l": [2, 1], "x": 1}, "n": 2}),
        ("overwrite", {"a": {"l": [2, 1]}, "n": 2}),
        ("list", {"a": [{"l": [1], "x": 1}, {"l": [2, 1]}]}),
    ],
)
def test_strategies(strategy, expected):
    assert (
        merge({"a": {"l": [1], "x": 1}}, {"a": {"l": [2, 1]}, "n": 2}, strategy, True) == expected
    )


def test_an_unknown_strategy_is_refused():
    with pytest.raises(ArgumentError, match="recursive"):
        merge({}, {}, "recursive")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("ports:80", "http"),
        ("list:0", "first"),
        ("list:-1:name", "x"),
        ("list:name", "x"),
        ("list:5", "absent"),
        ("list:0:deeper", "absent"),
        ("ports:[1]", "absent"),
        ("null", None),
    ],
)
def test_traverse(path, expected):
    data = {"ports": {80: "http"}, "list": ["first", {"name": "x"}], "null": None}
    assert traverse(data, path, "absent") == expected


def test_set_path_makes_its_way():
    data = {"a": 1, "kept": 2}
    set_path(data, "a/b", 3, "/")
    assert data == {"a": {"b": 3}, "kept": 2}
