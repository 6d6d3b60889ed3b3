"""Time a converged run of 200 pkg.installed states, in a throwaway root. It needs root and dpkg.

Usage: python benchmarks/converged_packages.py [FOLDER_OF_ANOTHER_SALT_CALL...]
"""

import resource
import statistics
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.throwaway import BIN, ThrowawayRoot

STATES = 200
RUNS = 5


def cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(bin_dir):
    """The median wall and CPU seconds, after one run that fills the caches."""
    with ThrowawayRoot(bin_dir) as root:
        rows = root.run(["dpkg-query", "-W", "-f", "${db:Status-Abbrev}${Package}\n"]).stdout
        names = sorted({row[3:] for row in rows.splitlines() if row.startswith("ii ")})[:STATES]
        results = root.apply("".join(f"'{name}': pkg.installed\n" for name in names))
        assert len(results) == STATES, f"only {len(results)} packages are installed"
        assert all(result["result"] and not result["changes"] for result in results.values())
        samples = []
        for _ in range(RUNS):
            wall, cpu = time.perf_counter(), cpu_of_children()
            root.run([f"{bin_dir}/salt-call", "--local", "state.apply", "main"])
            samples.append((time.perf_counter() - wall, cpu_of_children() - cpu))
    return map(statistics.median, zip(*samples, strict=True))


for folder in [BIN, *sys.argv[1:]]:
    print("{}: {:.2f} s wall, {:.2f} s CPU".format(folder, *measure(folder)))
