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


def environment(**more):
    """What a process needs in order to load the probes, where it inherits nothing."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PROBE_")}
    return variables and variables | more | {"PYTHONPATH": str(FOLDER)}


def collect_faults(locate):
    """Move to this root's log what the state probe has noted in another root's."""
    if (log := os.environ.get("PROBE_STATES")) and (theirs := locate(log)).exists():
        with open(log, "a") as ours:
            ours.write(theirs.read_text())
        theirs.write_text("")
