"""Measures the branch coverage of this process, into the folder that PROBE_COVERAGE names."""

import atexit
import contextlib
import os
import signal
from importlib.util import find_spec

# Asks a process that would never end by itself to save its data and end.
SAVE_AND_EXIT = signal.SIGRTMAX


def install(_saltern):
    save = measure()
    signal.signal(SAVE_AND_EXIT, lambda *_: save() and os._exit(1))


def measure():
    """Start measuring. Return a function that saves, and is False if a save is under way."""
    from coverage import Coverage

    # `include`, since `source` would have every process list all the files that it did not run.
    coverage = Coverage(
        data_file=os.path.join(os.environ["PROBE_COVERAGE"], "coverage"),
        data_suffix=True,
        branch=True,
        include=os.path.join(os.path.dirname(find_spec("saltern").origin), "*"),
        config_file=False,
    )
    coverage.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    saving = False

    def save():
        nonlocal saving
        if saving:
            return False
        saving = True
        with contextlib.suppress(Exception):  # as another user, or on a full disk
            coverage.get_data()  # writes what is new; save() would also hash the whole file
        saving = False
        return True

    def after_saving(leave):
        return lambda *args: (save(), leave(*args))

    coverage.start()
    atexit.register(save)
    os._exit, os.execv = after_saving(os._exit), after_saving(os.execv)
    os.register_at_fork(before=save)  # or each child would write all of its parent's data again
    return save
