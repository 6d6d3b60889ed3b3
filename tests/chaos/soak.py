"""Steady work while minions come and go. Memory, descriptors and disk use must stay flat."""

import argparse
import os
import random
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from chaos.checker import Excuses, query, read_marks, read_records, violations
from chaos.estate import QUICK_RETRIES, Estate, find_files, store_of
from chaos.load import Load
from support.driving import children
from support.fleet import Fleet, Node, poll

KEEP_JOBS = 120
SAMPLE_EVERY, CHURN_EVERY = 20, 10
# How much a figure may rise from the run's second quarter to its last: a factor, and then a step.
TOLERANCE = {"MB": (1.05, 1), "descriptors": (1, 3), "store kB": (1.1, 64), "rows": (1.2, 20)}

Sample = dict[tuple[str, str], float]


class Churn:
    """Takes one minion away at a time. Every third never returns, and a new id takes its place."""

    def __init__(self, estate: Estate, chance: random.Random) -> None:
        self._estate, self._chance = estate, chance
        self.passing = {place: self._new(place, 0).start() for place in estate.places}
        self.departures = 0
        self._away: str | None = None
        self.killed: set[str] = set()
        self.retired: set[str] = set()

    def step(self) -> None:
        if self._away:
            self.bring_back()
            return
        self._away = self._chance.choice(sorted(self.passing))
        self.departures += 1
        minion = self.passing[self._away]
        self.killed.add(minion.name)
        if self._chance.random() < 0.5:
            minion.stop()
        minion.kill()

    def bring_back(self) -> None:
        place, self._away = self._away, None
        if place is None:
            return
        if self.departures % 3 == 0:
            name = self.passing[place].name
            self.retired.add(name)
            for master in self._estate.places[place]:
                master.key("-y", "-d", name)
            self.passing[place] = self._new(place, self.departures)
        self.passing[place].start()

    def _new(self, place: str, number: int) -> Node:
        return self._estate.new_minion(f"passing-{place}{number}", self._estate.places[place])


def measure(estate: Estate) -> Sample:
    sample: Sample = {}
    for node in estate.nodes:
        assert node.running, f"{node.name} has died:\n{node.log()[-2000:]}"
        # The daemon and its fork server. Workers and jobs come and go.
        lasting = [node.process.pid, *children(node.process.pid)]
        sample[node.name, "MB"] = sum(map(_anonymous_mb, lasting))
        sample[node.name, "descriptors"] = len(os.listdir(f"/proc/{node.process.pid}/fd"))
    for master in estate.masters:
        store = store_of(master)
        pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        sample[master.name, "store kB"] = query(store, pages)[0][0] / 1024
        tables = ("jobs", "targets", "outbox", "seen_events", "members", "facts")
        sample[master.name, "rows"] = sum(
            query(store, f"SELECT count(*) FROM {table}")[0][0] for table in tables
        )
    for node in estate.targets:
        files = find_files(node, "ledger.db*")
        sample[node.name, "ledger kB"] = sum(file.stat().st_size for file in files) / 1024
    return sample


def _anonymous_mb(pid: int) -> float:
    """Not its proportional share, which moves with whatever else is running."""
    try:
        lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    except OSError:
        return 0
    return sum(int(line.split()[1]) for line in lines if line.startswith("Anonymous:")) / 1024


def compare(samples: list[Sample]) -> Iterator[tuple[str, str, float, float, bool]]:
    """Each figure's median early and late, and whether it grew. The first quarter is warm-up."""
    quarter = max(1, len(samples) // 4)
    for name, unit in samples[0]:
        early, late = (
            statistics.median(sample[name, unit] for sample in part)
            for part in (samples[quarter : 2 * quarter], samples[-quarter:])
        )
        factor, step = TOLERANCE.get(unit, (1, float("inf")))  # a ledger keeps a whole day
        yield name, unit, early, late, late > early * factor + step


def soak(fleet: Fleet, seed: int, seconds: float, jobs_per_second: float) -> list[str]:
    estate = Estate(fleet, 1, {"keep_jobs_seconds": KEEP_JOBS})
    estate.start()
    churn, load = Churn(estate, random.Random(seed)), Load(estate.top, random.Random(seed))
    samples: list[Sample] = []
    records = {}  # gathered on the way, before the master prunes them
    began = time.monotonic()
    steps = 0
    while (elapsed := time.monotonic() - began) < seconds:
        if elapsed >= len(samples) * SAMPLE_EVERY:
            samples.append(measure(estate))
            records |= read_records(store_of(estate.top))
        if elapsed >= steps * CHURN_EVERY:
            steps += 1
            churn.step()
        load.publish()
        time.sleep(1 / jobs_per_second)
    churn.bring_back()

    def broken_promises() -> list[str]:
        records.update(read_records(store_of(estate.top)))
        killed = {run for run in records if run.minion in churn.killed}
        retired = {run for run in records if run.minion in churn.retired}
        excuses = Excuses(killed, retired)
        return violations(read_marks(estate.marks), records, load.promised, excuses)

    poll(lambda: not broken_promises(), 30, interval=2)
    problems = broken_promises()
    print(f"{read_marks(estate.marks).began.total()} executions of {len(load.promised)} jobs")
    print(f"{churn.departures} departures, {len(churn.retired)} of them for good")
    print(dict(Counter(results[0].state for results in records.values())))
    for name, unit, early, late, has_grown in compare(samples):
        print(f"{name:12} {unit:12} {early:9.1f} {late:9.1f}")
        if has_grown:
            problems.append(f"{name}: {unit} grew from {early:.1f} to {late:.1f}")
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--jobs-per-second", type=float, default=1)
    options = parser.parse_args()
    with Fleet(Path(sys.executable).parent, QUICK_RETRIES) as fleet:
        problems = soak(fleet, options.seed, options.minutes * 60, options.jobs_per_second)
    print("\n".join(problems) or "Nothing grew, and every promise was kept.")
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main())
