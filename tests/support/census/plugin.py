"""The census as a pytest plugin. Calls travel in test reports, so that xdist carries them."""

import tempfile
from collections import defaultdict
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--census", metavar="FILE", help="add the asserted calls to this file")
    parser.addoption("--uncalled", metavar="MODULE,...", help="list their uncalled functions")


def pytest_configure(config):
    if config.getoption("census") or config.getoption("uncalled"):
        config.pluginmanager.register(Census(config), "census")


@pytest.fixture(scope="session", autouse=True)
def _count_calls(pytestconfig):
    with pytest.MonkeyPatch.context() as patch, tempfile.NamedTemporaryFile() as log:
        if census := pytestconfig.pluginmanager.get_plugin("census"):
            from support.census.counting import Counter

            census.counter = Counter(patch, Path(log.name), pytestconfig.rootpath / "tests")
        yield


class Census:
    def __init__(self, config):
        self._config = config
        self.counter = None
        self._by_test = defaultdict(set)
        self._not_passed = set()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        if self.counter:
            report.calls, self.counter.calls = sorted(self.counter.calls), set()
        return report

    def pytest_runtest_logreport(self, report):
        self._by_test[report.nodeid].update(getattr(report, "calls", ()))
        if not report.passed:
            self._not_passed.add(report.nodeid)

    def pytest_terminal_summary(self, terminalreporter):
        from support.census.tally import describe, uncalled

        if hasattr(self._config, "workerinput"):
            return
        passed = self._by_test.keys() - self._not_passed
        calls = {call for test in passed for call in self._by_test[test]}
        if record := self._config.getoption("census"):
            with open(record, "a") as file:
                file.writelines(f"{call}\n" for call in sorted(calls))
        if modules := self._config.getoption("uncalled"):
            terminalreporter.write_line(describe(uncalled(calls, modules.split(","))))
