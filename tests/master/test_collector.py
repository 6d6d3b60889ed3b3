"""A large master freezes its objects, and still frees those that die."""

import subprocess
import sys

PROGRAM = """
import gc, weakref
from saltern.daemon.collector import LARGE_FLEET, Collector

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


def test_a_dead_cycle_is_freed_once_the_frozen_objects_have_grown():
    grow = "more = [[] for _ in range(gc.get_freeze_count())]\n" + "collector.collect()\n" * 2
    assert run(grow) == ["False", "True", "False", "True"]


def test_a_dead_cycle_is_freed_in_time_without_any_growth():
    assert run("for _ in range(360): collector.collect()") == ["False", "True", "False", "True"]
