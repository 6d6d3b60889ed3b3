"""What a job that reads cached pillar waits for, once a render has hung."""

import asyncio
from types import SimpleNamespace

import pytest

from saltern.errors import PillarError
from saltern.messages.codec import pack
from saltern.messages.link import FetchPillar, RenderedPillar
from saltern.minion import masters

OLD, NEW = RenderedPillar(pack({"a": 1})), RenderedPillar(pack({"a": 2}))


def usual():
    return FetchPillar(pack({}), None, None, None, True)


@pytest.mark.parametrize("cached", [OLD, None], ids=["with a good pillar", "with none"])
def test_jobs_do_not_wait_for_a_pillar_that_hangs_again(monkeypatch, cached):
    monkeypatch.setattr(masters, "_HUNG_PILLAR", 0.01)
    monkeypatch.setattr(masters, "_HUNG_PILLAR_WAIT", 0.01)

    async def run():
        calls, mended = [], asyncio.Event()

        async def call(request):
            calls.append(request)
            if len(calls) == 1:
                await asyncio.sleep(0.03)
                raise PillarError(["It took too long"])
            await mended.wait()
            return pack(NEW)

        outbox = SimpleNamespace(listeners=[])
        master = masters.Master("m", SimpleNamespace(is_linked=True, send=None, call=call), outbox)
        master.pillar = cached
        master.prepared.set()
        with pytest.raises(PillarError):
            await master.fetch_pillar(usual())

        for _ in range(3):
            if cached:
                assert await master.cached_pillar(usual) == OLD
            else:
                with pytest.raises(PillarError, match="took too long"):
                    await master.cached_pillar(usual)
        assert len(calls) == 2
        mended.set()
        monkeypatch.setattr(masters, "_HUNG_PILLAR_WAIT", 30)
        assert (await master.cached_pillar(usual)).data == NEW.data

    asyncio.run(asyncio.wait_for(run(), 30))
