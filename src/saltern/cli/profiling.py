"""`--enable-profiling`: where a function's time goes."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from cProfile import Profile

from saltern.cli.command import complain


@contextlib.contextmanager
def profiled(folder: str) -> Iterator[None]:
    """The file is made first, so that a function does not run with nowhere to report."""
    os.makedirs(folder, exist_ok=True)
    descriptor, path = tempfile.mkstemp(".pstats", "salt-", folder)
    os.close(descriptor)
    profile = Profile()
    try:
        with profile:
            yield
    finally:
        profile.dump_stats(path)
        complain(f"To read the profile: python3 -m pstats {path}")
