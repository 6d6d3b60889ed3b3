"""A node that says whatever a test tells it to, on the link of the test's own master."""

import asyncio

import zmq
from msgspec import Raw

from saltern.link.dealer import dial
from saltern.link.door import knock
from saltern.link.keys import KeyPair
from saltern.link.pacing import clock
from saltern.messages.base import PROTOCOL_VERSION, Answer, Call
from saltern.messages.codec import pack, unpack
from saltern.messages.door import Knock
from saltern.messages.link import Deliver, Delivered, Downward, Hello, Welcome
from support.fleet import HOST, scaled


def knock_on(master, minion, keys):
    offer = Knock(minion, keys.public, PROTOCOL_VERSION)
    return asyncio.run(knock(HOST, master.ret_port, offer))[0]


class Peer:
    def __init__(self, master, minion, keys=None):
        self.keys = keys or KeyPair.generate()
        reply = knock_on(master, minion, self.keys)
        self._context = zmq.Context()
        self.socket = dial(self._context, (HOST, reply.link_port), self.keys, reply.master_key)
        self.socket.rcvtimeo = self.socket.sndtimeo = int(scaled(30) * 1000)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.destroy(linger=0)

    def greet(self, role="minion", grains=None, expect=Welcome):
        self.send(Hello(role, "one", clock(), PROTOCOL_VERSION, "0", "epoch", pack(grains or {})))
        return self.receive(expect)

    def send(self, message):
        self.socket.send(message if isinstance(message, bytes) else pack(message))

    def receive(self, kind):
        while not isinstance(message := unpack(self.socket.recv(), Downward), kind):
            pass
        return message

    def deliver(self, item):
        self.send(Deliver(item, 1))
        self.receive(Delivered)

    def ask(self, request):
        """Return the answer's value, or raise its error."""
        self.send(Call(1, Raw(pack(request))))
        answer = self.receive(Answer)
        if answer.failure:
            raise answer.failure.error()
        return unpack(answer.value)
