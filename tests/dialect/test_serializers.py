import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from saltern.dialect.dumping import dump_yaml
from saltern.dialect.ordering import keep_order
from saltern.dialect.serializers import deserialize, serialize
from saltern.errors import ArgumentError

keys = st.text(max_size=3)
values = st.recursive(
    st.booleans() | st.integers(-9, 9) | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=50)
@given(st.dictionaries(keys, values, max_size=3), st.sampled_from(["toml", "json", "yaml"]))
def test_round_trip(data, format):
    assert deserialize(format, serialize(format, data)) == data


@pytest.mark.parametrize(
    ("format", "data", "text"),
    [
        ("configparser", {"s": {"k": "1"}}, "[s]\nk = 1\n\n"),
        ("keyvalue", {"a": "1", "b": "x=y"}, "a=1\nb=x=y"),
        ("python", {"a": None}, "{'a': None}"),
        ("yaml", "word", "word"),
    ],
)
def test_formats(format, data, text):
    assert serialize(format, data) == text
    assert deserialize(format, text) == data


def test_toml_leaves_out_none_and_writes_keys_as_text():
    data = {"gone": None, 80: {"also gone": None, "hosts": [{"name": "a", "port": None}]}}
    assert deserialize("toml", serialize("toml", data)) == {"80": {"hosts": [{"name": "a"}]}}
    assert serialize("toml", {"a": "x\ny"}, multiline_strings=True) == 'a = """\nx\ny"""\n'


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ({"a": [1, None]}, "a list holds None"),
        ({1: "a", "1": "b"}, "two keys would both be written as '1'"),
        (["a"], "must be a mapping, not list"),
        ({"a": b"x"}, "bytes"),
    ],
)
def test_what_toml_cannot_hold(data, cause):
    with pytest.raises(ArgumentError, match=f"Cannot write this data as toml: .*{cause}"):
        serialize("toml", data)


def test_only_the_serializer_sorts_a_mapping_from_an_sls():
    data = keep_order({"z": 1, "a": 2})
    assert (dump_yaml(data), serialize("yaml", data)) == ("{z: 1, a: 2}\n", "{a: 2, z: 1}")


def test_errors():
    with pytest.raises(ArgumentError, match="Did you mean 'json'"):
        serialize("jsonn", {})
    with pytest.raises(ArgumentError, match="Cannot write this data as json"):
        serialize("json", b"bytes")
    with pytest.raises(ArgumentError, match="Cannot read this text as yaml"):
        deserialize("yaml", "[")
