"""Failures that Salt's operators have reported, each absent. See `failures.py`."""

import pytest
from e2e.failures import SCENARIOS, Report


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_failure_is_absent(name, fleet):
    report = Report()
    SCENARIOS[name](fleet, report)
    assert report.good
