import sys
from pathlib import Path

import pytest
from support.fleet import Fleet
from support.sshd import Controller, Sshd
from support.throwaway import require_tools


@pytest.fixture(scope="module")
def controller():
    """Its tests share what has been sent, and each writes a roster with ids of its own."""
    require_tools("sshd", "ssh")
    with Fleet(Path(sys.executable).parent) as fleet:
        yield Controller(fleet, Sshd(fleet))
