"""A socket that is never empty gets no more of each turn of the loop as time passes."""

import asyncio

import zmq

from saltern.link import socket_reader
from saltern.link.socket_reader import SocketReader


def test_signals_during_a_backlog_add_no_batches(monkeypatch):
    monkeypatch.setattr(socket_reader, "_BATCH_SIZE", 2)

    async def scenario(context):
        receiver, received, counts = context.socket(zmq.PULL), [], []
        receiver.bind("inproc://backlog")
        reader = SocketReader(receiver, lambda: received.append(receiver.recv()))
        senders = []
        for _ in range(20):
            senders.append(sender := context.socket(zmq.PUSH))
            sender.connect("inproc://backlog")  # a new peer signals the descriptor
            for _ in range(100):
                sender.send(b"")
            received.clear()
            await asyncio.sleep(0)
            counts.append(len(received))
        reader.close()
        assert max(counts) == 2

    context = zmq.Context()
    try:
        asyncio.run(scenario(context))
    finally:
        context.destroy(linger=0)
