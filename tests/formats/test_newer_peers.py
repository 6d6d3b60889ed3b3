"""A peer from a later release gets a clear answer to what is new in it, and keeps its session."""

import asyncio

import zmq
from support.fleet import HOST, scaled

from saltern import __version__
from saltern.link.door import knock
from saltern.link.keys import own_key
from saltern.link.session import Session
from saltern.messages.base import PROTOCOL_VERSION
from saltern.messages.codec import pack, unpack
from saltern.messages.door import Knock
from saltern.messages.link import Hello, Welcome

NEW = {"colour": "blue"}


def next_of_kind(socket, kind):
    while True:
        assert socket.poll(scaled(20_000)), f"no {kind} came"
        *sender, data = socket.recv_multipart()
        if (message := unpack(data))["type"] == kind:
            return (*sender, message) if sender else message


def test_a_master_answers_a_newer_minion(fleet, tmp_path):
    master, keys = fleet.master(), own_key(str(tmp_path), "minion")
    offer = Knock("future", keys.public, PROTOCOL_VERSION + 1)
    reply, _ = asyncio.run(knock(HOST, master.ret_port, offer))
    with zmq.Context() as context, context.socket(zmq.DEALER) as link:
        link.curve_secretkey, link.curve_publickey = keys.secret, keys.public
        link.curve_serverkey, link.routing_id, link.linger = reply.master_key, b"s" * 17, 0
        link.connect(f"tcp://{HOST}:{reply.link_port}")

        def say(message, answer):
            link.send(pack(message))
            return next_of_kind(link, answer)

        hello = Hello("minion", "instance", 0, PROTOCOL_VERSION + 1, "99.0", "epoch")
        assert say(unpack(pack(hello)) | NEW, "Welcome")["protocol"] == PROTOCOL_VERSION

        refusal = say({"type": "Teleport"}, "NotUnderstood")
        assert "'Teleport'" in refusal["problem"] and refusal["version"] == __version__

        answer = say({"type": "Call", "number": 7, "request": {"type": "Divine"}} | NEW, "Answer")
        assert answer["failure"]["problems"] == [
            f"The master (Saltern {__version__}) does not offer 'Divine'"
        ]

        link.send(pack({"type": "NotUnderstood", "problem": "too old", "version": "99.0"}))
        assert say({"type": "Heartbeat", "clock": 5.0} | NEW, "HeartbeatEcho")["clock"] == 5.0
        assert master.run("manage.status").data["up"] == ["future"]


def test_a_node_answers_a_newer_master(tmp_path):
    own, masters = (own_key(str(tmp_path), role) for role in ("minion", "master"))

    def play_master(link):
        node, _ = next_of_kind(link, "Hello")
        welcome = Welcome("store", 60, PROTOCOL_VERSION + 1, "99.0")
        for message in (unpack(pack(welcome)) | NEW, {"type": "Teleport"}, {"type": "Probe"} | NEW):
            link.send_multipart([node, pack(message)])
        _, refusal = next_of_kind(link, "NotUnderstood")
        next_of_kind(link, "Heartbeat")
        return refusal

    async def converse(context, link):
        port = link.bind_to_random_port(f"tcp://{HOST}")
        session = Session(context, (HOST, port), own, masters.public, print)
        try:
            refusal = asyncio.ensure_future(asyncio.to_thread(play_master, link))
            hello = Hello("minion", "instance", 0, PROTOCOL_VERSION, __version__, "epoch")
            assert (await session.open(lambda: hello)).version == "99.0"
            assert "'Teleport'" in (await refusal)["problem"]
            assert session.is_open
        finally:
            session.close("the test is over")

    with zmq.Context() as context, context.socket(zmq.ROUTER) as link:
        link.curve_secretkey, link.curve_server, link.linger = masters.secret, True, 0
        asyncio.run(converse(context, link))
