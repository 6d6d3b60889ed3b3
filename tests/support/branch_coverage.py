"""Branch coverage of the tests and of every Saltern process that they start.

PROBE_COVERAGE=FOLDER pytest -p support.branch_coverage    measures
python -m support.branch_coverage FOLDER [PACKAGE...]      combines, and reports by package
"""

import contextlib
import marshal
import os
import shutil
import sys
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from coverage import Coverage

from support import probing
from support.fleet import Daemon, poll, read

_ROW = "{:<14}{:>8}{:>8.1%}{:>10}{:>8.1%}"


def pytest_addoption():
    """The earliest hook, so that Saltern's modules are measured as they are imported."""
    import coverage_probe

    os.environ["PROBE_COVERAGE"] = os.path.abspath(os.environ["PROBE_COVERAGE"])
    coverage_probe.measure()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if not item.get_closest_marker("unmeasured"):
        return (yield)
    tracer = sys.gettrace()
    sys.settrace(None)
    try:
        return (yield)
    finally:
        sys.settrace(tracer)


@pytest.fixture(scope="session", autouse=True)
def _measure_other_processes():
    from support.throwaway import ThrowawayRoot

    folder = os.environ["PROBE_COVERAGE"]
    make_daemon, make_root, close_root = (
        Daemon.__init__,
        ThrowawayRoot.__init__,
        ThrowawayRoot.close,
    )

    def daemon_that_saves(daemon, fleet, *args, **kwargs):
        make_daemon(daemon, fleet, *args, **kwargs)
        fleet.on_close(lambda: _save_and_end(daemon.pids()))  # runs before the fleet kills it

    def root_with_empty_folder(root, *args, **kwargs):
        make_root(root, *args, **kwargs)
        root.run(["mount", "-n", "--mkdir", "-t", "tmpfs", "tmpfs", folder])
        root.coverage = root.from_outside(folder)

    def close_with_copy(root):
        if inside := vars(root).pop("coverage", None):
            shutil.copytree(inside, folder, dirs_exist_ok=True)
        close_root(root)

    with pytest.MonkeyPatch.context() as patch:
        probing.enable(patch)
        patch.setattr(Daemon, "__init__", daemon_that_saves)
        patch.setattr(ThrowawayRoot, "__init__", root_with_empty_folder)
        patch.setattr(ThrowawayRoot, "close", close_with_copy)
        yield


def _save_and_end(pids):
    from coverage_probe import SAVE_AND_EXIT

    def is_measured(pid):
        status = read(Path(f"/proc/{pid}/status"))
        caught = status.partition("SigCgt:")[2].split()[:1] or ["0"]
        return int(caught[0], 16) >> (SAVE_AND_EXIT - 1) & 1 and "State:\tZ" not in status

    for pid in filter(is_measured, pids):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, SAVE_AND_EXIT)
    poll(lambda: not any(map(is_measured, pids)), 3, interval=0.02)


def read_arcs(folder):
    packed = defaultdict(set)
    for part in folder.glob("*.arcs"):
        with contextlib.suppress(EOFError):  # its process was killed as it wrote
            for file, taken in marshal.loads(part.read_bytes()).items():
                packed[file] |= taken
    return {file: set(map(_unpack_arc, taken)) for file, taken in packed.items()}


def _unpack_arc(packed):
    """The tracer keeps two line numbers of 28 bits in one integer, and then their signs."""
    return tuple(
        (packed >> 28 * n & 0xFFFFFFF) * (-1 if packed >> (56 + n) & 1 else 1) for n in (0, 1)
    )


def report(folder, *packages):
    """Leaves FOLDER/.coverage, for `coverage html --data-file`."""
    import saltern

    package = Path(saltern.__file__).parent
    coverage = Coverage(data_file=os.path.join(folder, ".coverage"), branch=True)
    coverage.get_data().add_arcs(read_arcs(Path(folder)))
    coverage.save()
    totals = defaultdict(Counter)
    for file in sorted(f for name in packages or [""] for f in (package / name).rglob("*.py")):
        _, lines, _, missed, _ = coverage.analysis2(str(file))
        exits = coverage.branch_stats(str(file)).values()
        counts = {"lines": len(lines), "lines run": len(lines) - len(missed)}
        counts |= {"branches": sum(n for n, _ in exits), "branches run": sum(n for _, n in exits)}
        totals[file.relative_to(package).parts[0]].update(counts)
    totals["all"] = sum(totals.values(), Counter())
    yield f"{'Package':<14}{'Lines':>8}{'run':>8}{'Branches':>10}{'run':>8}"
    for name, counts in totals.items():
        if counts["branches"]:
            lines, branches = (counts[f"{of} run"] / counts[of] for of in ("lines", "branches"))
            yield _ROW.format(name, counts["lines"], lines, counts["branches"], branches)


if __name__ == "__main__":
    print(*report(*sys.argv[1:]), sep="\n")
