"""The worked examples of CONTRIBUTING.md."""

import re
import subprocess
from pathlib import Path

import pytest
from support.converging import converge
from support.fleet import poll
from support.throwaway import require_tools

from saltern.modules.service import provider
from saltern.registry import functions

GUIDE = (Path(__file__).parents[1] / "CONTRIBUTING.md").read_text()
STATE, PROVIDER = re.findall(r"```python\n(.*?)```", GUIDE, re.DOTALL)


def test_the_state(site):
    motd = site.write("work/motd", "Welcome\n")
    try:
        exec(STATE, {"__name__": "saltern.states.motd"})
        done = converge(site, "motd.present", "Managed by Saltern", path=str(motd))
    finally:
        del functions._declared["states", "motd.present"]
    assert done["changes"] == {"added": "Managed by Saltern"}
    assert motd.read_text() == "Welcome\nManaged by Saltern\n"


@pytest.fixture
def supervised(site, monkeypatch):
    """A service that runit watches, and has not started."""
    require_tools("runsv", "sv")
    site.write("work/demo/run", "#!/bin/sh\nexec sleep 600\n").chmod(0o755)
    site.write("work/demo/down", "")
    monkeypatch.setenv("SVDIR", str(site.work))
    with subprocess.Popen(["runsv", site.work / "demo"]):
        try:
            assert poll(lambda: (site.work / "demo/supervise/ok").exists(), 10)
            yield "demo"
        finally:
            subprocess.run(["sv", "exit", "demo"], check=True)


@pytest.mark.system
def test_the_provider(site, supervised, monkeypatch):
    exec(PROVIDER, module := {})
    monkeypatch.setitem(provider._PROVIDERS, "runit", module["Runit"])
    site.configure(providers={"service": "runit"})
    assert converge(site, "service.running", supervised, enable=True)["changes"] == {"demo": True}
    assert site.call("service.get_enabled") == ["demo"]
    assert converge(site, "service.dead", supervised)["changes"] == {"demo": False}
    assert site.call("service.status", supervised) is False
