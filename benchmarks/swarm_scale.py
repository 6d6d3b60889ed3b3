"""Time a master under emulated minions, all on loopback.

python3 swarm_scale.py --bin DIR [--minions 10000] [--syndics 4] [--rounds 520]
"""

import argparse
import json
import resource
import statistics
import sys
import time
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.cpu_meter import CpuMeter
from support.fleet import HOST, Daemon, Fleet, FleetError, poll, read, write

PER_PROCESS = 5000  # each takes two open files, and a common hard limit is 20,000
SPARE_FILES = 1000

# Run as the masters' sitecustomize. A turn is the time from one wait for events to the next.
TIME_TURNS = """
import os, selectors, time
wait, woke = selectors.EpollSelector.select, {}
# Opened now, as later no descriptor may be free.
turns = open(os.path.join(os.path.dirname(__file__), str(os.getpid())), "a", buffering=1)
owner = os.getpid()
def select(self, timeout=None):
    if self in woke and (took := time.monotonic() - woke[self]) > 0.005 and os.getpid() == owner:
        print(took, file=turns)
    ready = wait(self, timeout)
    woke[self] = time.monotonic()
    return ready
selectors.EpollSelector.select = select
"""


def check_file_limit(minions):
    needed, limit = minions + SPARE_FILES, resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if limit < needed:
        sys.exit(
            f"A master of {minions} minions needs {needed} open files, and the hard limit is "
            f"{limit}. Raise it (ulimit -Hn), or use fewer minions or more syndics."
        )


def time_turns(fleet):
    """Give a function that tells a master's longest turn, in ms, since it was last asked."""
    folder = fleet.root / "turns"
    write(folder / "sitecustomize.py", TIME_TURNS)
    fleet.env["PYTHONPATH"] = ":".join(filter(None, [str(folder), fleet.env.get("PYTHONPATH")]))

    def longest(master):
        turns = read(path := folder / str(master.process.pid)).split()
        path.write_text("")
        return max(map(float, turns), default=0) * 1000

    return longest


def write_pillar(master):
    """Ten 25-line files, three of which differ by minion."""
    names = [f"part{n}" for n in range(10)]
    master.write_pillar("top.sls", json.dumps({"base": {"*": names}}))
    for n, name in enumerate(names):
        value = "{{ grains.id }}" if n < 3 else "shared"
        lines = "".join(f"  key{line}: {value}-{line}\n" for line in range(24))
        master.write_pillar(f"{name}.sls", f"{name}:\n{lines}")


def start_swarm(fleet, master, first, last):
    write_pillar(master)
    for start in range(first, last, PER_PROCESS):
        argv = [str(fleet.bin_dir / "saltern"), "swarm", f"--master={HOST}:{master.ret_port}"]
        argv += [f"--first={start}", f"--count={min(PER_PROCESS, last - start)}"]
        argv += [f"--source-address=127.0.1.{start // PER_PROCESS + 1}"]  # for enough ports
        Daemon(fleet, f"swarm-{start}", argv).start()


def measure(fleet, count, syndics, rounds):
    longest_turn = time_turns(fleet)
    master = fleet.master("top", {"order_masters": bool(syndics)})
    without_workers = master.usage().processes
    sites = [fleet.master(f"site{n}", parent=master) for n in range(syndics)]
    for site in sites:
        fleet.syndic(f"{site.name}-hub", site, master)

    waits = []

    def are_all_up():
        result = master.run("manage.up")
        waits.append(result.seconds)
        return len((result.documents or [[]])[0]) == count

    def seconds_until_all_are_up():
        began = time.monotonic()
        waits.clear()
        if not poll(are_all_up, max(300, count / 30), max(1, count / 10_000)):
            raise FleetError(f"not all {count} minions linked")
        return time.monotonic() - began

    def seconds_for(target, expected, *call, runs=3):
        seconds = []
        for _ in range(runs):
            result = master.salt(*target, *call, wait=60, timeout=900)
            if result.returncode or result.stdout.count('": true') != expected:
                raise FleetError(f"wrong answer: {result.text[-500:]}")
            seconds.append(result.seconds)
        return statistics.median(seconds)

    homes = sites or [master]
    for n, home in enumerate(homes):
        start_swarm(fleet, home, n * count // len(homes), (n + 1) * count // len(homes))
    yield "first contact, keys accepted, s", seconds_until_all_are_up()
    yield "  longest turn, ms", longest_turn(master)
    yield "test.ping on all, s", seconds_for(["*"], count, "test.ping")
    yield "  longest turn, ms", longest_turn(master)
    yield "test.ping on one, s", seconds_for(["swarm-00000"], 1, "test.ping", runs=11)
    rack = min(count, 40)
    yield "test.ping on one rack by grain, s", seconds_for(["-G", "rack:r0"], rack, "test.ping")
    yield "  longest turn, ms", longest_turn(master)
    yield "pillar for all, s", seconds_for(["*"], count, "saltutil.refresh_pillar", runs=1)
    yield "  longest turn, ms", longest_turn(master)
    yield "the same, unchanged, s", seconds_for(["*"], count, "saltutil.refresh_pillar", runs=1)
    yield "master with its pillar workers, MB", master.usage().pss_mb
    yield "fleet.status, s", master.run("fleet.status").seconds
    if not poll(lambda: master.usage().processes <= without_workers, 60, 1):
        raise FleetError("the master's idle workers did not leave")
    longest_turn(master)
    with CpuMeter(master.process.pid) as idle:
        time.sleep(40)
    yield "idle master, % of a core", idle.seconds / 40 * 100
    yield "  longest turn, ms", longest_turn(master)
    yield "idle master, MB", master.usage().pss_mb
    if sites:
        yield "an idle site's master, MB", sites[0].usage().pss_mb
    if rounds:
        yield (
            f"test.ping, {rounds} more times, s",
            seconds_for(["*"], count, "test.ping", runs=rounds),
        )
        yield "master after those, MB", master.usage().pss_mb
    master.kill()
    master.start()
    yield "all back after kill -9, s", seconds_until_all_are_up()
    yield "slowest manage.up meanwhile, s", max(waits)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", required=True, help="folder with Saltern's commands")
    parser.add_argument("--minions", type=int, default=10_000)
    parser.add_argument("--syndics", type=int, default=0, help="put the minions behind so many")
    parser.add_argument("--rounds", type=int, default=0, help="further pings, to age the master")
    options = parser.parse_args()
    check_file_limit(options.minions // max(options.syndics, 1))
    with Fleet(options.bin) as fleet:
        for name, figure in measure(fleet, options.minions, options.syndics, options.rounds):
            print(f"{name:36} {figure:8.2f}", flush=True)


if __name__ == "__main__":
    main()
