import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import LinkError, NotPermittedError, PillarError, SalternError
from saltern.messages.base import Failure
from saltern.messages.codec import kind_of, pack, unpack, unpack_value
from saltern.messages.events import why_tag_is_refused
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.link import Downward, Heartbeat, Upward

LEAVES = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.text() | st.binary()
DATA = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner))


@given(DATA)
def test_plain_data_arrives_as_it_left(value):
    assert unpack(pack(value)) == value


@given(st.binary())
def test_any_bytes_give_a_message_or_a_link_error(data):
    for kind in (Upward, Downward):
        with contextlib.suppress(LinkError):
            assert isinstance(unpack(data, kind), kind)


def test_what_cannot_travel_becomes_text():
    loop = [2**70, "\udcff", range(2), 1j]
    loop.append(loop)
    assert unpack(pack(loop)) == [str(2**70), "\\udcff", [0, 1], "1j", "..."]
    assert unpack_value(b"\xc1").startswith("ERROR: unreadable")


def test_releases_can_differ():
    assert unpack(pack({"type": "Heartbeat", "clock": 1, "novel": 2}), Upward) == Heartbeat(1)
    assert kind_of(pack({"type": "Novel"})) == "Novel"
    assert type(Failure("NovelError", ["why"]).error()) is SalternError


def test_an_error_keeps_its_kind_but_not_its_secrets():
    assert isinstance(Failure.of(NotPermittedError("no")).error(), NotPermittedError)
    packed = pack(Failure.of(PillarError(["a.sls"], detail="hunter2")))
    assert b"hunter2" not in packed and unpack(packed, Failure).error().problems == ["a.sls"]


def test_a_jid_is_unique_and_cannot_be_a_path():
    assert len({unpack(pack(Result(new_jid(), "sent")), Result).jid for _ in range(1000)}) == 1000
    for message in (Result("../x", "sent"), Result("1" * 20 + "\n", "sent"), Job("f", jid="../x")):
        with pytest.raises(LinkError):
            unpack(pack(message), type(message))


def test_the_tags_that_a_minion_may_use():
    own = ["deploy/done", "salt/beacon/web1/load", "salt/job/1/prog/web1/0"]
    others = ["", "a\nb", "salt/auth", "salt/key", "salt/beacon/db1/load", "salt/job/1/ret/web1"]
    assert not any(why_tag_is_refused(tag, "web1") for tag in own)
    assert all(why_tag_is_refused(tag, "web1") for tag in [*others, "salt/minion/web1/start"])
