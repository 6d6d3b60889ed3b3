import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from support.fleet import Fleet
from support.postgres import postgres  # noqa: F401 - a fixture
from support.site import Site

pytest_plugins = ["support.census.plugin", "support.state_checks"]

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _usual_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def fleet():
    """Real daemons on loopback, driven through their commands."""
    with Fleet(Path(sys.executable).parent, {"recon_default": 200, "recon_max": 1000}) as fleet:
        yield fleet
