import asyncio
import socket
import stat

import pytest
import zmq
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from hypothesis import given
from hypothesis import strategies as st

from saltern.errors import ConfigError, LinkError
from saltern.link.address import Address, parse_addresses
from saltern.link.door import Door
from saltern.link.keys import KeyPair, fingerprint, own_key
from saltern.link.pacing import RateLimit, backoff, on_the_second
from saltern.link.trust import Trust
from saltern.link.upstream import Credentials, Retry, Upstream
from saltern.messages.door import DoorReply

ONE, TWO, THREE = (bytes([n]) * 32 for n in (1, 2, 3))


def test_addresses():
    found = parse_addresses(["a", "b:1", "[::1]:2", "fe80::1", "a:4506"], 4506)
    assert list(map(str, found)) == ["a:4506", "b:1", "[::1]:2", "[fe80::1]:4506"]
    assert parse_addresses("a", 1, publish_port=2) == [Address("a", 1, 2)]


@pytest.mark.parametrize("masters", ["", [], "a:b", "a:0", "a:65536", ":1"])
def test_bad_addresses(masters):
    with pytest.raises(ConfigError, match="master: expected"):
        parse_addresses(masters, 4506)


@given(st.integers(0, 10**6), st.floats(0, 1, exclude_max=True))
def test_back_off_never_spins_and_never_passes_its_ceiling(failures, chance):
    assert 0.25 <= backoff(failures, 1, 10, chance) <= backoff(failures + 1, 1, 10, chance) <= 10


def test_a_rate_limit_refills_for_each_subject():
    limit = RateLimit(per_second=1, burst=2)
    assert [limit.allows("a", now) for now in (0, 0, 0.5, 1, 1)] == [True, True, False, True, False]
    assert limit.allows("b", 1)


def test_a_key_is_private_lasting_and_standard_and_leaves_salts_alone(tmp_path):
    (tmp_path / "minion.pem").write_text("-----BEGIN RSA PRIVATE KEY-----\nAAAA\n-----END-----\n")
    pair, file = own_key(str(tmp_path), "minion"), tmp_path / "minion.curve"
    assert own_key(str(tmp_path), "minion") == pair
    assert stat.S_IMODE(file.stat().st_mode) == 0o400
    standard = load_pem_private_key(file.read_bytes(), None)
    assert standard.public_key().public_bytes_raw() == pair.public
    assert "RSA" in (tmp_path / "minion.pem").read_text()


def test_a_damaged_key_is_never_replaced_in_silence(tmp_path):
    (tmp_path / "master.curve").write_text("half")
    with pytest.raises(ConfigError, match="is damaged"):
        own_key(str(tmp_path), "master")


def test_pins_outlast_a_restart_and_follow_a_master_to_a_new_address(tmp_path):
    path = str(tmp_path / "pins")
    Trust(path, masters=2).pin("a:1", ONE)
    trust = Trust(path, masters=2)
    trust.check("moved:1", ONE)
    trust.check("b:1", TWO)
    trust.pin("b:1", TWO)
    for address in ("a:1", "c:1"):
        with pytest.raises(LinkError, match="its key has changed"):
            trust.check(address, THREE)


def test_a_fingerprint_outranks_first_contact():
    trust = Trust(None, [fingerprint(ONE).upper()])
    trust.check("a:1", ONE)
    with pytest.raises(LinkError, match="not master_finger"):
        trust.check("a:1", TWO)


def test_a_node_goes_on_knocking_whatever_goes_wrong():
    async def scenario():
        knocks = asyncio.Queue()

        async def admit(knock, _):
            knocks.put_nowait(knock)
            return DoorReply("accepted", ONE, 1, 1)

        listener = socket.create_server(("127.0.0.1", 0))
        context = zmq.Context()
        context.term()  # so that making a socket fails, as it does without free descriptors
        credentials = Credentials("web1", "minion", KeyPair.generate(), Trust(None))
        door = [Address(*listener.getsockname())]
        upstream = Upstream(context, door, credentials, None, Retry(0.01, 0.01))
        async with await asyncio.start_server(Door(admit).serve, sock=listener):
            running = asyncio.create_task(upstream.run())
            async with asyncio.timeout(60):
                assert [(await knocks.get()).id for _ in range(3)] == ["web1"] * 3
            running.cancel()
        assert "ZMQError" in upstream.problem

    asyncio.run(scenario())


def test_long_waits_end_on_a_whole_second_and_never_late():
    assert on_the_second(10, 1000.25) == 9.75
    assert on_the_second(37.5, 1000.75) == 37.25
    assert on_the_second(10, 1000) == 10
    assert on_the_second(0.5, 1000.75) == 0.5
