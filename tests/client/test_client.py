import socket

import pytest
from msgspec import Raw

from saltern.client.batches import batch_size
from saltern.client.channel import Channel, HungUpError, frame
from saltern.client.master import Following
from saltern.errors import ArgumentError, TargetError
from saltern.host.sockets import socket_address
from saltern.messages.base import Answer, Failure
from saltern.messages.codec import pack
from saltern.messages.jobs import Job, Result, new_jid
from saltern.messages.operator import Publish, Published, ReloadKeys, Updates


@pytest.fixture
def ends():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield Channel(ours, "master"), theirs


def answer(number, value, **more):
    return frame(Answer(number, Raw(pack(value)), **more))


def test_answers_can_come_in_any_order_and_in_pieces(ends):
    channel, daemon = ends
    first, second, third = (channel.start(ReloadKeys()) for _ in range(3))
    data = answer(2, None, failure=Failure.of(TargetError("bad"))) + answer(1, "one")
    daemon.sendall(data[:-2])
    with pytest.raises(TimeoutError):
        first(0)
    daemon.sendall(data[-2:])
    daemon.close()
    assert first() == "one"
    with pytest.raises(TargetError, match="bad"):
        second()
    with pytest.raises(HungUpError):
        third()


def test_a_socket_can_lie_deeper_than_the_kernel_allows(tmp_path):
    (folder := tmp_path / ("deep" * 40)).mkdir()
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(f"{folder}/s") as address:
            listener.bind(address)
        listener.listen()
        Channel.connect(f"{folder}/s", "master").close()
    assert (folder / "s").is_socket()


def test_each_target_gets_one_last_word_and_a_running_one_is_awaited(ends):
    (channel, daemon), jid = ends, new_jid()

    def tell(*news):
        daemon.sendall(answer(1, Updates([Result(jid, *each) for each in news]), more=True))

    daemon.sendall(answer(1, Published(jid, ["busy", "mute", "other", "quick"]), more=True))
    tell(("running", "busy"), ("succeeded", "quick"), ("failed", "quick"), ("unmatched", "other"))
    results = ((r.minion, r.state) for r in Following(channel, Publish(Job("f")), timeout=0))
    assert [next(results), next(results)] == [("quick", "succeeded"), ("mute", "unknown")]
    tell(("failed", "busy"))
    assert list(results) == [("busy", "failed")]


@pytest.mark.parametrize(("text", "size"), [("3", 3), ("25%", 2), ("1%", 1), ("1e308%", 10)])
def test_batch_sizes(text, size):
    assert batch_size(text, 10) == size


@pytest.mark.parametrize("text", ["0", "-1", "1.5", "%", "0%", "nan%", "inf%", "some", ""])
def test_bad_batch_sizes(text):
    with pytest.raises(ArgumentError):
        batch_size(text, 10)
