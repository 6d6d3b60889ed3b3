import contextlib
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import LinkError
from saltern.gateway import wire
from saltern.gateway.crypto import SharedKey, WrongKeyError

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@given(values)
def test_what_is_sealed_opens_with_that_key_alone(value):
    key = SharedKey()
    assert SharedKey(key.text).open(key.seal(value)) == value
    with pytest.raises(WrongKeyError):
        SharedKey().open(key.seal(value))


def test_bytes_stay_bytes_unless_they_are_text():
    moment = datetime(2026, 1, 2, 3, 4, 5, 6)
    assert wire.loads(wire.dumps([b"\xff", b"text", moment])) == [b"\xff", "text", moment]


@given(st.binary(max_size=200))
def test_any_bytes_are_read_or_refused(data):
    with contextlib.suppress(LinkError):
        assert wire.dumps(wire.loads(data))
    with pytest.raises(LinkError):
        SharedKey().open(
            wire.open_envelope(b"\x83\xa3enc\xa3aes\xa7version\x03\xa4load" + data).sealed_load()
        )


@pytest.mark.parametrize(
    "data",
    [
        pytest.param(b"\x91" * 5000 + b"\xc0", id="deep"),
        pytest.param(b"\x91" * 1000 + b"\xa1\xff", id="deep and binary"),
        pytest.param(b"\xdd\xff\xff\xff\xff", id="a length with nothing behind it"),
        pytest.param(b"\x81\x90\xc0", id="a list as a key"),
        pytest.param(b"\xd4\x4e\x00", id="a date that is none"),
    ],
)
def test_malformed_messages_are_link_errors(data):
    with pytest.raises(LinkError):
        wire.loads(data)
