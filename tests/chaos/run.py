"""Run jobs on a real fleet under seeded faults, and check that each ran as its record says.

The seed fixes the faults, their victims and their order. How they interleave with jobs is the
machine's doing.
"""

import argparse
import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from chaos.checker import read_marks, read_records, violations
from chaos.estate import QUICK_RETRIES, Estate, store_of
from chaos.faults import FAKETIME, Fault, Faults
from chaos.load import Load
from support.fleet import Fleet, poll, read

# These need a working fleet to check their own outcome. Others come two at a time.
ALONE = ("corrupt ledger", "corrupt store", "corrupt cache", "flood")

Round = list[tuple[str, str, Fault]]  # kind, victim and fault


class Scale(NamedTuple):
    executions: int
    minions_per_place: int
    longest_fault: float  # seconds
    flood: int  # events
    every_role: bool  # or only one victim for each kind of fault
    time_limit: float


FULL = Scale(10_000, 2, 4, 30_000, True, 1200)
SHORT = Scale(150, 1, 1, 500, False, 120)


class Report(NamedTuple):
    executions: int
    states: Counter[str]
    faults: Counter[str]
    problems: list[str]


def deal(faults: Faults, scale: Scale, chance: random.Random) -> list[Round]:
    cards = [
        (kind, victim, fault)
        for kind, choices in faults.deck(scale.flood).items()
        if choices
        for victim, fault in (choices if scale.every_role else [chance.choice(choices)])
    ]
    chance.shuffle(cards)
    rounds: list[Round] = []
    for card in cards:
        partners = (
            each
            for each in rounds
            if len(each) == 1 and each[0][0] not in ALONE and each[0][1] != card[1]
        )
        if card[0] not in ALONE and (partner := next(partners, None)):
            partner.append(card)
        else:
            rounds.append([card])
    return rounds


def work(load: Load, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        load.publish()
        time.sleep(0.1)


def accidents(estate: Estate) -> Iterator[str]:
    for node in estate.nodes:
        if not node.running:
            yield f"{node.name} has died: {read(node.console_file)[-1000:]}"
        _, found, rest = (node.log() + read(node.console_file)).partition("Traceback")
        if found:
            yield f"{node.name} logged a traceback{rest[:2000]}"


def run(fleet: Fleet, seed: int, scale: Scale) -> Report:
    chance, deadline = random.Random(seed), time.monotonic() + scale.time_limit
    estate = Estate(fleet, scale.minions_per_place, {"heartbeat_interval": 0.5})
    load = Load(estate.top, random.Random(seed))
    faults, inflicted = Faults(estate, load, chance), Counter[str]()
    estate.start()

    def executions() -> int:
        return read_marks(estate.marks).began.total()

    while executions() < scale.executions and time.monotonic() < deadline:
        for cards in deal(faults, scale, chance):
            print(" + ".join(f"{kind} {victim}" for kind, victim, _ in cards), flush=True)
            if any(kind == "full disk" for kind, _, _ in cards):
                estate.wait_until_whole()  # a daemon that is still starting would rightly exit
            work(load, scale.longest_fault / 3)
            with contextlib.ExitStack() as harm:
                for kind, _, fault in cards:
                    harm.enter_context(fault())
                    inflicted[kind] += 1
                work(load, chance.uniform(0.3, 1) * scale.longest_fault)
    estate.wait_until_whole()

    def broken_promises() -> list[str]:
        records, marks = read_records(store_of(estate.top)), read_marks(estate.marks)
        return violations(marks, records, load.promised, faults.killed, faults.forgotten)

    poll(lambda: not broken_promises(), 30, interval=0.5)
    problems = [*broken_promises(), *faults.problems, *accidents(estate)]
    if executions() < scale.executions:
        problems.append(f"Only {executions()} executions fitted into the time limit")
    records = read_records(store_of(estate.top)).values()
    return Report(executions(), Counter(each[0].state for each in records), inflicted, problems)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--executions", type=int, default=FULL.executions)
    options = parser.parse_args()
    if not FAKETIME:
        parser.error("clock steps need libfaketime")
    with Fleet(Path(sys.executable).parent, QUICK_RETRIES) as fleet:
        report = run(fleet, options.seed, FULL._replace(executions=options.executions))
    print(f"{report.executions} executions under {report.faults.total()} faults")
    print(dict(report.faults), dict(report.states), sep="\n")
    print("\n".join(report.problems) or "Every promise was kept.")
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
