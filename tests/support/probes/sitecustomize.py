"""Python imports this at start-up in every process that a test starts; see `support.probing`.

It imports nothing of Saltern's, so each probe waits for the module that it observes.
"""

import os
import sys
from importlib.machinery import PathFinder

# The variable that turns a probe on, the module that it waits for, and the probe.
PROBES = [
    ("PROBE_COVERAGE", "saltern", "coverage_probe"),
    ("PROBE_CALLS", "saltern.registry.functions", "call_probe"),
    ("PROBE_STATES", "saltern.engine.calling", "state_probe"),
]


class AfterImport:
    """An import hook that calls `install()` of a probe once its module has been imported."""

    def __init__(self, probes):
        self._probes = probes

    def find_spec(self, name, path, target=None):
        if name not in self._probes or not (spec := PathFinder.find_spec(name, path)):
            return None
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            __import__(self._probes[name]).install(module)

        spec.loader.exec_module = exec_module
        return spec


# Tests use `python -c` to watch what Saltern imports or opens, and must not see a probe do it.
if sys.argv[0] != "-c":
    enabled = {module: probe for variable, module, probe in PROBES if variable in os.environ}
    sys.meta_path.insert(0, AfterImport(enabled))
