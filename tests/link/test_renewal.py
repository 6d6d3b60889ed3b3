"""A session moves to new connections, and nothing above it notices."""

import asyncio

import psutil
import pytest
import zmq
from support.fleet import HOST, poll, scaled
from support.peer import Peer

from saltern.link.door import knock
from saltern.link.keys import KeyPair
from saltern.link.pacing import clock
from saltern.link.session import Session
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.codec import pack
from saltern.messages.door import Knock
from saltern.messages.events import Event
from saltern.messages.link import (
    Deliver,
    Delivered,
    Heartbeat,
    HeartbeatEcho,
    Hello,
    Standby,
    StandingBy,
    Switch,
    Switched,
)

OFTEN = {"link_renewal": 4, "heartbeat_interval": 0.2}


def links_of(master):
    connections = (c for pid in master.pids() for c in psutil.Process(pid).net_connections("tcp"))
    return [c for c in connections if c.raddr and c.laddr.port == master.publish_port]


def test_messages_keep_their_order_both_ways(fleet):
    master = fleet.master(config=OFTEN)
    relay = fleet.relay(master.publish_port, delay=0.005)
    receipts = []

    async def converse(context):
        keys = KeyPair.generate()
        reply, _ = await knock(HOST, master.ret_port, Knock("web", keys.public, PROTOCOL_VERSION))
        session = Session(context, (HOST, relay.port), keys, reply.master_key, receipts.append)
        await session.open(lambda: Hello("minion", "one", clock(), PROTOCOL_VERSION, "0", "epoch"))
        alive, sent = asyncio.create_task(session.keep_alive()), 0

        def numbers():
            return [n for each in receipts if isinstance(each, Delivered) for n in each.numbers]

        try:
            async with asyncio.timeout(scaled(60)):
                while relay.connections < 12 and not alive.done():
                    sent += 1
                    event = Event("counted", pack(sent), "stream", sent, 0, "web")
                    session.send(Deliver(event, sent))
                    await asyncio.sleep(0.001)
                while len(numbers()) < sent and not alive.done():
                    await asyncio.sleep(0.01)
            assert session.is_open, alive.result()
            assert numbers() == list(range(1, sent + 1))
        finally:
            session.close("the test is over")
            await alive

    with zmq.Context() as context:
        asyncio.run(converse(context))


def test_jobs_run_once_and_old_connections_close(fleet, tmp_path):
    master = fleet.master(config=OFTEN | {"log_level_logfile": "info"})
    link = fleet.link(master)
    minion = fleet.minion("web", link)
    master.wait_for(["web"])
    runs, renewed_by = 0, link.relays[1].connections + 5
    while link.relays[1].connections < renewed_by:
        assert master.salt("web", "cmd.run", f"echo >>{tmp_path}/runs").data == {"web": ""}
        assert (runs := runs + 1) < 500
    assert (tmp_path / "runs").read_text() == "\n" * runs
    assert poll(lambda: len(links_of(master)) == 1, 30, interval=0.01)
    assert master.log().count("has linked") == 1
    assert "No link" not in minion.log()


def test_a_minion_that_cannot_open_another_connection_keeps_its_own(fleet):
    master = fleet.master(config=OFTEN)
    link = fleet.link(master)
    minion = fleet.minion("web", link)
    master.wait_for(["web"])
    link.relays[1].target_port = None
    tried = link.relays[1].connections + 1
    assert poll(lambda: link.relays[1].connections >= tried, 60)
    assert master.salt("web", "test.ping").data == {"web": True}
    assert "No link" not in minion.log()


def spare_of(master, peer, minion="web"):
    return Peer(master, minion, peer.keys if minion == "web" else None)


def assert_served(peer):
    peer.send(Heartbeat(reading := clock()))
    assert peer.receive(HeartbeatEcho).clock == reading


@pytest.mark.parametrize(("minion", "epoch"), [("web", "another"), ("db", "epoch")])
def test_only_the_same_key_and_epoch_can_take_a_session_over(fleet, minion, epoch):
    master = fleet.master()
    with Peer(master, "web") as peer, spare_of(master, peer, minion) as spare:
        peer.greet()
        spare.send(Standby(epoch))
        assert poll(lambda: not spare.socket.get(zmq.EVENTS) & zmq.POLLOUT, 30)
        peer.send(Switch())
        assert peer.receive(StandingBy | Switched) == Switched(False)
        assert_served(peer)


def test_a_session_does_not_move_back_to_the_connection_that_it_left(fleet):
    master = fleet.master()
    with Peer(master, "web") as peer, spare_of(master, peer) as spare:
        peer.greet()
        spare.send(Standby("epoch"))
        peer.receive(StandingBy)
        peer.send(Switch())
        assert peer.receive(Switched).is_done
        spare.send(Switch())
        assert not spare.receive(Switched).is_done
        assert_served(spare)
