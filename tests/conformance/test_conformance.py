"""Each case's answers were recorded from Salt; the README here says how to record another."""

import sys
from pathlib import Path

import pytest
from conformance.run import check

CASES = sorted((Path(__file__).parent / "cases").glob("*.yaml"))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_salt_call_answers_as_salt_does(case):
    assert check(case, Path(sys.executable).with_name("salt-call"), record=False) == []
