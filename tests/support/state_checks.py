"""Fails a test if `probes/state_probe.py` finds a fault in any state that it applied."""

import os
import tempfile
from pathlib import Path

import pytest

from support import probing


@pytest.fixture(scope="session", autouse=True)
def _check_states():
    import state_probe

    from saltern.engine import calling

    with pytest.MonkeyPatch.context() as patch, tempfile.NamedTemporaryFile() as log:
        probing.enable(patch, PROBE_STATES=log.name)
        patch.setattr(calling, "converge", calling.converge)  # restored at the end
        state_probe.install(calling)
        yield


@pytest.fixture(autouse=True)
def _honour_no_second_run(request, monkeypatch):
    if marker := request.node.get_closest_marker("no_second_run"):
        (reason,) = marker.args
        monkeypatch.setenv("PROBE_NO_SECOND_RUN", reason)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        result = yield
    finally:
        faults = take_faults()
    if faults:
        pytest.fail("\n".join(["A state that this test applied has a fault:", *faults]), False)
    return result


def take_faults():
    """The faults that were found since the last call."""
    log = Path(os.environ["PROBE_STATES"])
    faults = log.read_text().splitlines()
    if faults:
        log.write_text("")
    return list(dict.fromkeys(faults))
