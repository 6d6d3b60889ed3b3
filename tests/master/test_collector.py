"""A large master freezes its objects, and still frees those that die."""

import subprocess
import sys

import pytest

PROGRAM = """
import gc, sys, weakref
from saltern.daemon.collector import LARGE_FLEET, MOST_ROUNDS, ROUNDS, Collector

class Cycle:
    def __init__(self):
        self.own = self

fleet, cycle = [], Cycle()
collector, remains = Collector(fleet), weakref.ref(cycle)
collector.collect()
print(gc.get_freeze_count() > 0)
fleet += range(LARGE_FLEET)
collector.collect()
print(gc.get_freeze_count() > 0)
del cycle
fleet.clear()
collector.collect()
print(remains() is None)
{later}
print(remains() is None)
"""


def run(later):
    """In a process of its own, as freezing is for the whole of one."""
    command = [sys.executable, "-c", PROGRAM.format(later=later)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()


GROW = "more = [[] for _ in range(sys.getallocatedblocks())]\n"
WAIT = "for _ in range(2 * ROUNDS): collector.collect()\n"
BURST = GROW + "for _ in range(ROUNDS - 1): collector.collect()\ndel more\n"


@pytest.mark.parametrize(
    ("later", "is_freed"),
    [
        pytest.param(GROW + WAIT, True, id="memory has grown"),
        pytest.param(WAIT, False, id="nothing has grown"),
        pytest.param(WAIT.replace("2 * ROUNDS", "MOST_ROUNDS"), True, id="hours have passed"),
        pytest.param(BURST + WAIT, False, id="a burst"),
        pytest.param(GROW + "fleet += range(2 * LARGE_FLEET)\n" + WAIT, False, id="more minions"),
    ],
)
def test_only_time_or_lasting_growth_brings_a_full_collection(later, is_freed):
    assert run(later) == ["False", "True", "False", str(is_freed)]
