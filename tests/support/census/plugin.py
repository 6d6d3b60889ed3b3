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
        config.pluginmanager.register(Census(config))


class Census:
    def __init__(self, config):
        self._config = config
        self._counter = None
        self._by_test = defaultdict(set)
        self._not_passed = set()

    @pytest.fixture(scope="session", autouse=True)
    def _count_calls(self):
        from support.census.counting import Counter

        with pytest.MonkeyPatch.context() as patch, tempfile.NamedTemporaryFile() as log:
            self._counter = Counter(patch, Path(log.name), self._config.rootpath / "tests")
            yield

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        if self._counter:
            report.calls, self._counter.calls = sorted(self._counter.calls), set()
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
