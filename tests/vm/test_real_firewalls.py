"""The tests that elsewhere play transcripts back, with the real programs."""

import subprocess

import pytest
from modules.test_firewalls import (  # noqa: F401 - pytest collects them here
    test_firewalld_functions,
    test_firewalld_states,
    test_ipset,
    test_nftables_functions,
    test_nftables_states,
)
from support import transcripts

pytestmark = pytest.mark.vm


@pytest.fixture
def programs(request, monkeypatch):
    name = request.node.name.removeprefix("test_")
    subprocess.run(["nft", "flush ruleset"], check=True)
    if "firewalld" in name:
        subprocess.run(["systemctl", "start", "firewalld"], check=True)
        request.addfinalizer(lambda: subprocess.run(["systemctl", "stop", "firewalld"], check=True))
    yield from transcripts.record(monkeypatch, name)
