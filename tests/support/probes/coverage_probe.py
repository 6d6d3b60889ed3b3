"""Records the branches that this process takes, into the folder that PROBE_COVERAGE names.

It drives coverage.py's tracer itself. Importing the whole package and writing a database would
double the cost of each of the thousands of commands that the tests start.
"""

import atexit
import contextlib
import functools
import marshal
import os
import signal
import sys
import threading
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec

# Asks a process that would never end by itself to save its data and end.
SAVE_AND_EXIT = signal.SIGRTMAX
_TRACER = "coverage.tracer"


def install(_saltern):
    # A proxy interrupts its threads, and a traced Python 3.11 spins until such a thread leaves C.
    if os.path.basename(sys.argv[0]) == "salt-proxy":
        return
    save = measure()
    signal.signal(SAVE_AND_EXIT, lambda *_: save() and os._exit(1))


@functools.cache  # pytest asks, and so does the import of Saltern
def measure():
    """Start measuring. Return a function that saves, and is False if a save is under way."""
    folder, arcs = os.environ["PROBE_COVERAGE"], _trace_all_threads()
    saving = False

    def save():
        nonlocal saving
        if saving:
            return False
        saving = True
        new = {file: taken.copy() for file, taken in arcs.copy().items() if taken}
        for file, taken in new.items():
            arcs[file] -= taken
        path = os.path.join(folder, f"{os.urandom(8).hex()}.arcs")
        with contextlib.suppress(OSError), open(path, "wb") as part:  # as another user, say
            marshal.dump(new, part)
        saving = False
        return True

    def after_saving(leave):
        return lambda *args: (save(), leave(*args))

    atexit.register(save)
    os._exit, os.execv = after_saving(os._exit), after_saving(os.execv)
    os.register_at_fork(before=save)  # or each child would write all of its parent's data again
    return save


def _trace_all_threads():
    """Return what the tracers fill: for each of Saltern's files, a set of packed arcs."""
    tracing = sys.modules.get(_TRACER) or _import_tracer()
    package = os.path.dirname(find_spec("saltern").origin) + os.sep
    arcs, decisions = {}, {}

    def decide(file, _frame):
        decision = tracing.CFileDisposition()
        decision.trace, decision.source_filename = file.startswith(package), file
        decision.file_tracer, decision.has_dynamic_filename = None, False
        return decision

    def start():
        tracer = tracing.CTracer()
        tracer.data, tracer.trace_arcs = arcs, True
        tracer.concur_id_func = tracer.should_start_context = None
        tracer.should_trace, tracer.should_trace_cache = decide, decisions
        tracer.lock_data = tracer.unlock_data = int  # needs no lock under the GIL
        return tracer.start()

    def start_and_bootstrap(thread):
        # Python 3.11 refuses to set a tracer while another thread's audit hook runs for its own.
        with starting[0]:
            start()
        bootstrap(thread)

    starting, bootstrap = [threading.Lock()], threading.Thread._bootstrap_inner
    os.register_at_fork(after_in_child=lambda: starting.__setitem__(0, threading.Lock()))
    threading.Thread._bootstrap_inner = start_and_bootstrap
    start()
    return arcs


def _import_tracer():
    spec = PathFinder.find_spec(_TRACER, find_spec("coverage").submodule_search_locations)
    sys.modules[_TRACER] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
