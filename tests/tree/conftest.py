import threading

import msgspec
import pytest

from saltern.messages.files import FileRequest
from saltern.tree.mirror import Mirror
from saltern.tree.server import TreeServer


class Wire:
    """Joins mirrors to a server through MessagePack, and counts what crosses."""

    def __init__(self, site):
        self.site = site
        self.cache = site.root / "mirror"
        self.before_answer = lambda request: None
        self._lock = threading.Lock()
        self.restart()
        self.reset()

    def restart(self):
        self.server = TreeServer(self.site.context().config)

    def reset(self):
        self.requests, self.answer_sizes = [], []
        self.round_trips = self.in_flight = self.most_in_flight = 0

    def mirror(self):
        return Mirror(str(self.cache), self.send)

    def sent(self, kind):
        return [request for request in self.requests if isinstance(request, kind)]

    def send(self, request):
        request = msgspec.msgpack.decode(msgspec.msgpack.encode(request), type=FileRequest)
        with self._lock:
            self.requests.append(request)
            self.in_flight += 1
            self.most_in_flight = max(self.most_in_flight, self.in_flight)
        arrives = self.round_trips + 1

        def wait():
            self.round_trips = max(self.round_trips, arrives)
            self.in_flight -= 1
            self.before_answer(request)
            answer = msgspec.msgpack.encode(self.server.answer(request))
            self.answer_sizes.append(len(answer))
            return msgspec.msgpack.decode(answer)

        return wait


@pytest.fixture
def wire(site):
    return Wire(site)


@pytest.fixture(params=["local", "mirrored"])
def open_tree(request, site):
    """Opens the site's tree directly or through a master: the two must agree."""
    if request.param == "local":
        return lambda: site.context().files
    return lambda: Wire(site).mirror()
