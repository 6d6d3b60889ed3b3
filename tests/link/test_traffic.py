"""What ZeroMQ holds for a link is bounded in bytes, at both ends."""

import asyncio
import contextlib
import socket

import pytest
import zmq

from saltern.link import traffic
from saltern.link.dealer import dial
from saltern.link.hub import Hub
from saltern.link.keys import KeyPair
from saltern.link.session import Session
from saltern.messages.codec import pack
from saltern.messages.link import Hello, Probe, Welcome

MIB = 2**20

pytestmark = pytest.mark.linux


class Ends:
    """A real hub, with a listener that keeps what it is told."""

    def __init__(self, context):
        self.context, self.keys = context, KeyPair.generate()
        self.messages, self.departures = asyncio.Queue(), asyncio.Queue()
        self.hub = Hub(context, self.keys, self)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = probe.getsockname()
        self.hub.bind(*self.address)

    def is_accepted(self, key):
        return True

    def name_of(self, key):
        return "web1"

    def received(self, connection, data):
        self.messages.put_nowait((connection, len(data)))

    def departed(self, connection):
        self.departures.put_nowait(connection)

    async def dial(self):
        dealer = dial(self.context, self.address, KeyPair.generate(), self.keys.public)
        await until(lambda: can_send(dealer))
        return dealer


def can_send(dealer):
    return dealer.get(zmq.EVENTS) & zmq.POLLOUT


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def run(scenario):
    async def main():
        context = zmq.Context()
        ends = Ends(context)
        try:
            async with asyncio.timeout(60):
                await scenario(ends)
        finally:
            ends.hub.close()
            context.destroy(linger=0)

    asyncio.run(main())


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(traffic, "_CPU_BETWEEN_CHECKS", -1)
    monkeypatch.setattr(traffic, "MAX_UNFINISHED_BYTES", 4 * MIB)
    monkeypatch.setattr(traffic, "MAX_UNSENT_BYTES", 4 * MIB)
    monkeypatch.setattr(traffic, "CONGESTED_BYTES", 2 * MIB)


@contextlib.asynccontextmanager
async def stalling_relay(target, upward, downward):
    """It carries so many bytes each way, and then no more, so that a message stays unfinished."""
    writers = []

    async def carry(reader, writer, budget):
        with contextlib.suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data[: max(0, budget)])
                budget -= len(data)
        writer.close()

    async def serve(reader, writer):
        far_reader, far_writer = await asyncio.open_connection(*target)
        writers.extend([writer, far_writer])
        await asyncio.gather(carry(reader, far_writer, upward), carry(far_reader, writer, downward))

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()
        for writer in writers:
            writer.transport.abort()


@pytest.mark.parametrize("has_greeted", [True, False])
def test_a_message_of_endless_frames_cuts_off_its_sender_alone(has_greeted):
    async def scenario(ends):
        bystander = await ends.dial()
        for _ in range(8):  # far more than the limit, in whole messages
            bystander.send(bytes(2 * MIB))
            await ends.messages.get()
        async with stalling_relay(ends.address, 6 * MIB, MIB) as ends.address:
            flooder = await ends.dial()
            if has_greeted:
                flooder.send(b"hello")
                await ends.messages.get()
            flooder.send_multipart([bytes(MIB)] * 8)
            await until(lambda: not can_send(flooder))
        bystander.send(b"still here")
        assert (await ends.messages.get())[1] == len(b"still here")

    run(scenario)


def test_a_node_hangs_up_on_a_master_whose_message_has_no_end():
    async def scenario(ends):
        async with stalling_relay(ends.address, MIB, 6 * MIB) as address:
            session = Session(ends.context, address, KeyPair.generate(), ends.keys.public, print)
            hello = Hello("minion", "one", 0, 1, "0", "epoch", b"")
            opening = asyncio.create_task(session.open(lambda: hello))
            connection, _ = await ends.messages.get()
            ends.hub.send(connection, pack(Welcome("store", 600, 1, "0")))
            await opening
            ends.hub._router.socket.send_multipart([connection.route, *[bytes(MIB)] * 8])
            assert "its message is over" in await session.keep_alive()

    run(scenario)


def test_a_peer_that_reads_is_kept_and_one_that_does_not_is_cut_off():
    async def scenario(ends):
        dealer = await ends.dial()
        dealer.rcvhwm = 1
        dealer.send(pack(Probe()))
        connection, _ = await ends.messages.get()
        for _ in range(12):
            assert ends.hub.send(connection, bytes(MIB))
            await until(lambda: dealer.get(zmq.EVENTS) & zmq.POLLIN)
            dealer.recv()
        await until(lambda: not ends.hub.is_congested(connection))
        congested = []
        while ends.hub.send(connection, bytes(MIB)):
            congested.append(ends.hub.is_congested(connection))
        assert congested[-1] and len(congested) < 100
        assert await ends.departures.get() == connection

    run(scenario)
