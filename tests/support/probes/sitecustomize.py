"""Python imports this at start-up in every process that a test starts; see `support.probing`.

It imports nothing of Saltern's, so each probe waits for the module that it observes.
"""

import os
import sys

# The variable that turns a probe on, the module that it waits for, and the probe.
PROBES = [
    ("PROBE_COVERAGE", "saltern", "coverage_probe"),
    ("PROBE_PORTABLE", "saltern.host", "portable_probe"),
    ("PROBE_CALLS", "saltern.registry.functions", "call_probe"),
    ("PROBE_STATES", "saltern.engine.calling", "state_probe"),
]


class AfterImport:
    """An import hook that calls `install()` of a probe once its module has been imported."""

    def __init__(self, probes):
        self._probes = probes

    def find_spec(self, name, path, target=None):
        if name not in self._probes:
            return None
        others = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, others))
        execute = spec.loader.exec_module

        def exec_module(module):
            execute(module)
            __import__(self._probes[name]).install(module)

        spec.loader.exec_module = exec_module
        return spec


class HookFirst(list):
    """A daemon puts a finder of its own first, which would hide its imports from the hook."""

    def insert(self, index, finder):
        super().insert(max(index, 1), finder)


# Tests use `python -c` to watch what Saltern imports or opens, and must not see a probe do it.
if sys.argv[0] != "-c":
    enabled = {module: probe for variable, module, probe in PROBES if variable in os.environ}
    sys.meta_path = HookFirst([AfterImport(enabled), *sys.meta_path])
