import asyncio

import pytest

from saltern.daemon.engines import supervising
from saltern.daemon.engines.settings import Engine, configured_engines
from saltern.errors import ConfigError


def test_restarts_back_off(monkeypatch):
    delays, reports = [], []

    async def sleep(seconds):
        delays.append(seconds)
        if len(delays) == 40:
            raise EOFError

    async def run():
        return "it broke"

    monkeypatch.setattr(supervising.asyncio, "sleep", sleep)
    with pytest.raises(EOFError):
        asyncio.run(supervising.keep_running(Engine("a", "a"), run, reports.append))
    assert reports == ["The engine 'a' ended, and will be restarted: it broke"] * 40
    assert 0.5 <= min(delays) <= delays[0] <= 4
    assert sum(delays) > 3000 and max(delays) <= 300


def test_the_setting(site):
    site.configure(engines={"a": None, "b": {"engine_module": "a", "n": 1}, "c": {}})
    site.configure(disable_engines=["c"])
    assert configured_engines(site.context().config) == [
        Engine("a", "a"),
        Engine("b", "a", {"n": 1}),
    ]
    site.configure(engines=[{"a": [1]}])
    with pytest.raises(ConfigError, match="the options of 'a' must be a mapping"):
        configured_engines(site.context().config)
