"""Time a converged run of 200 pkg.installed states, in a throwaway root. It needs root and dpkg.

Usage: python benchmarks/converged_packages.py FOLDER_OF_SALT_CALL...
"""

import resource
import statistics
import sys
import time
from contextlib import ExitStack
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.throwaway import ThrowawayRoot

STATES = 200
RUNS = 21


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def converge(root):
    """The first run, which also fills the caches."""
    rows = root.run(["dpkg-query", "-W", "-f", "${db:Status-Abbrev}${Package}\n"]).stdout
    names = sorted({row[3:] for row in rows.splitlines() if row.startswith("ii ")})[:STATES]
    results = root.apply("".join(f"'{name}': pkg.installed\n" for name in names))
    assert len(results) == STATES, f"only {len(results)} packages are installed"
    assert all(result["result"] and not result["changes"] for result in results.values())


def sample(root, folder):
    wall, cpu = time.perf_counter(), cpu_of_children()
    root.run([f"{folder}/salt-call", "--local", "state.apply", "main"])
    return time.perf_counter() - wall, cpu_of_children() - cpu


with ExitStack() as stack:
    roots = {folder: stack.enter_context(ThrowawayRoot(folder)) for folder in sys.argv[1:]}
    for root in roots.values():
        converge(root)
    # They take turns, since a virtual machine's speed drifts.
    rounds = [{folder: sample(roots[folder], folder) for folder in roots} for _ in range(RUNS)]
for folder in roots:
    wall, cpu = map(statistics.median, zip(*(each[folder] for each in rounds), strict=True))
    print(f"{folder}: {wall:.3f} s wall, {cpu:.3f} s CPU")
