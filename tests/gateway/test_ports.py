"""The gateway's bounds on what its peers make it hold."""

import asyncio
from types import SimpleNamespace

from saltern.gateway import ports
from saltern.gateway.zmtp import Header

SIZE = 2**17


def test_a_request_counts_against_the_budget_until_it_is_answered(monkeypatch):
    monkeypatch.setattr(ports, "_BYTE_BUDGETS", {True: SIZE, False: SIZE})

    async def scenario():
        arrived, may_answer = asyncio.Event(), asyncio.Event()

        async def answer(request, address):
            arrived.set()
            await may_answer.wait()
            return b"answered", False

        def request():
            reader = asyncio.StreamReader()
            reader.feed_data(bytes(SIZE))
            peer = SimpleNamespace(reader=reader, address="127.0.0.1")
            return gateway._reply(peer, Header(SIZE, is_command=False, has_more=False))

        gateway = ports.Ports(answer, None, 10)
        first = asyncio.create_task(request())
        await arrived.wait()
        assert await asyncio.wait_for(request(), 30) == ports.REFUSAL
        may_answer.set()
        assert [await first, await request()] == [b"answered"] * 2

    asyncio.run(scenario())
