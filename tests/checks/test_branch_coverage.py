"""Coverage reaches the processes that tests start, however they end."""

import inspect

import pytest
from checks.running import pass_tests, python
from support.branch_coverage import read_arcs

from saltern.registry.functions import find_built_in

FLEET = """
import threading

def test_fleet(fleet, site):
    master = fleet.master()
    minion = fleet.minion("web1", master)
    master.wait_for(["web1"])
    master.salt("web1", "file.file_exists", "/")
    minion.call("test.echo", "a")
    site.call("test.true")
    thread = threading.Thread(target=site.call, args=["test.arg"])
    thread.start(), thread.join()
"""
ROOT = """
from support.throwaway import root

def test_root(root):
    root.salt_call("test.echo", "a")
"""


def measure(folder, source):
    """Return a test of whether a function's last line ran."""
    (folder / "data").mkdir()
    pass_tests(folder, source, "-p", "support.branch_coverage", PROBE_COVERAGE="data")
    arcs = read_arcs(folder / "data")

    def ran(name):
        code = find_built_in("modules", name).code
        lines, first = inspect.getsourcelines(code)
        return any(first + len(lines) - 1 in arc for arc in arcs.get(inspect.getfile(code), ()))

    return ran


def test_commands_forked_jobs_and_killed_daemons_are_measured(tmp_path):
    ran = measure(tmp_path, FLEET)
    assert ran("test.true"), "in the test's own process"
    assert ran("test.arg"), "in a thread"
    assert ran("test.echo"), "in a command"
    assert ran("file.file_exists"), "in a job"
    assert ran("test.ping"), "in the daemon"
    assert not ran("test.false")
    report = python("-m", "support.branch_coverage", "data", "link", "gateway", cwd=tmp_path).stdout
    rows = {row.split()[0]: row.split() for row in report.splitlines()}
    assert 0 < float(rows["link"][4].rstrip("%")) < 100
    assert rows["gateway"][4] == "0.0%"


@pytest.mark.system
def test_commands_in_a_throwaway_root_are_measured(tmp_path):
    ran = measure(tmp_path, ROOT)
    assert ran("test.echo")
    assert not ran("test.false")
