"""Runs at each start of the bundle's Python, to add the extras and keep child Pythons isolated."""

import os
import site
import sys


def use_extras() -> None:
    """Treat the folder as a virtual environment: pip then installs there, and only there."""
    extras = os.path.abspath(os.environ.get("SALTERN_EXTRAS") or "/var/lib/saltern/extras")
    sys.prefix = sys.exec_prefix = extras
    # It comes last, so that nothing left in it can hide a library of a newer bundle.
    site.addsitedir(site.getsitepackages([extras])[0])


def prepare_pip() -> None:
    """Drop the host's variables. Ignoring them would not do: pip sets PYTHONPATH for builds."""
    from pathlib import Path

    for name in [name for name in os.environ if name.startswith("PYTHON")]:
        del os.environ[name]
    os.environ["PYTHONNOUSERSITE"] = "1"
    # Another version of a bundled library would never be imported, so have pip refuse it.
    bundled = Path(sys.base_prefix, "constraints.txt").as_uri()
    os.environ["PIP_CONSTRAINT"] = f"{bundled} {os.environ.get('PIP_CONSTRAINT', '')}"


def is_pip() -> bool:
    return sys.argv[0] == "-m" and sys.orig_argv[-len(sys.argv)] == "pip"


if sys.prefix == sys.base_prefix:  # not in a virtual environment made from the bundle
    use_extras()
    if is_pip():
        prepare_pip()
    elif sys.flags.ignore_environment:
        sys.executable = os.path.join(sys.base_prefix, "bin", "saltern-python")
