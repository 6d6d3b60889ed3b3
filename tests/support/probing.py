"""Loading the probes in `probes/` into every Python process that a test starts."""

import os
from pathlib import Path

FOLDER = Path(__file__).with_name("probes")


def enable(patch, **variables):
    """Set a probe's variables, which start with PROBE_, through a `pytest.MonkeyPatch`."""
    if str(FOLDER) not in os.environ.get("PYTHONPATH", ""):
        patch.setenv("PYTHONPATH", str(FOLDER), prepend=os.pathsep)
    for name, value in variables.items():
        patch.setenv(name, str(value))


def environment():
    """What a process needs in order to load the probes, where it inherits nothing."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PROBE_")}
    return variables and variables | {"PYTHONPATH": str(FOLDER)}
