"""Run jobs on a real fleet under seeded faults, and check that each ran as its record says.

Rollouts run meanwhile, and none may reach a later wave after it has halted.

The seed fixes the faults, their victims and their order. How they interleave with jobs is the
machine's doing.
"""

import argparse
import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from chaos.checker import NEVER_ENDED, read_marks, read_records, violations
from chaos.estate import QUICK_RETRIES, Estate, break_epoch_rule, store_of
from chaos.externals import Externals
from chaos.faults import FAKETIME, Fault, Faults
from chaos.load import Load
from chaos.rollouts import Rollouts
from support.fleet import Fleet, poll, read

# These need a working fleet to check their own outcome. Others come two at a time.
ALONE = ("clone", "roll back", "corrupt", "flood")
# A daemon that is still starting would rightly exit.
NEED_STARTED_VICTIM = ("full disk", "no descriptors")

Round = list[tuple[str, str, Fault]]  # kind, victim and fault


class Scale(NamedTuple):
    executions: int
    minions_per_place: int
    longest_fault: float  # seconds
    flood: int  # events
    every_role: bool  # or only one victim for each kind of fault
    time_limit: float
    job_interval: float
    only: str = ""  # the start of the kinds of fault to deal


FULL = Scale(10_000, 2, 4, 30_000, True, 1200, 0.15)
SHORT = Scale(150, 1, 1, 500, False, 120, 0.3)


class Report(NamedTuple):
    executions: int
    states: Counter[str]
    faults: Counter[str]
    problems: list[str]


def deal(faults: Faults, scale: Scale, chance: random.Random) -> list[Round]:
    cards = [
        (kind, victim, fault)
        for kind, choices in faults.deck(scale.flood).items()
        if choices and kind.startswith(scale.only)
        for victim, fault in (choices if scale.every_role else [chance.choice(choices)])
    ]
    chance.shuffle(cards)
    rounds: list[Round] = []
    for card in cards:
        partners = (
            each
            for each in rounds
            if len(each) == 1 and not each[0][0].startswith(ALONE) and each[0][1] != card[1]
        )
        if not card[0].startswith(ALONE) and (partner := next(partners, None)):
            partner.append(card)
        else:
            rounds.append([card])
    return rounds


def rounds(
    faults: Faults, scale: Scale, chance: random.Random, is_enough: Callable[[], bool]
) -> Iterator[Round]:
    """The whole deck once, and then as much of further ones as it takes."""
    yield from deal(faults, scale, chance)
    while not is_enough():
        yield from takewhile(lambda _: not is_enough(), deal(faults, scale, chance))


def accidents(estate: Estate) -> Iterator[str]:
    for node in estate.nodes:
        if not node.running:
            yield f"{node.name} has died: {read(node.console_file)[-1000:]}"
        _, found, rest = (node.log() + read(node.console_file)).partition("Traceback")
        if found:
            yield f"{node.name} logged a traceback{rest[:2000]}"


def run(
    fleet: Fleet, seed: int, scale: Scale, break_epochs: bool = False, with_rollouts: bool = False
) -> Report:
    chance, deadline = random.Random(seed), time.monotonic() + scale.time_limit
    externals = Externals(fleet)
    master_config = {"heartbeat_interval": 0.5, "link_renewal": 32, **externals.master_config}
    estate = Estate(fleet, scale.minions_per_place, master_config)
    for node in estate.nodes:
        node.log_file = node.console_file  # which has the warnings that the collector gets
        if break_epochs:
            break_epoch_rule(node)
    load = Load(estate.top, random.Random(seed))
    faults, inflicted = Faults(estate, externals, load, chance), Counter[str]()
    rollouts = Rollouts(estate, random.Random(seed))
    estate.start()

    def executions() -> int:
        return read_marks(estate.marks).began.total()

    def is_enough() -> bool:
        return executions() >= scale.executions or time.monotonic() > deadline

    rolling = rollouts.running() if with_rollouts else contextlib.nullcontext()
    with load.running(scale.job_interval), rolling:
        for cards in rounds(faults, scale, chance, is_enough):
            print(" + ".join(f"{kind} {victim}" for kind, victim, _ in cards), flush=True)
            if any(kind in NEED_STARTED_VICTIM for kind, _, _ in cards):
                estate.wait_until_whole()
            time.sleep(scale.longest_fault / 3)
            with contextlib.ExitStack() as harm:
                for kind, _, fault in cards:
                    harm.enter_context(fault())
                    inflicted[kind] += 1
                time.sleep(chance.uniform(0.3, 1) * scale.longest_fault)
    estate.wait_until_whole()

    def broken_promises() -> list[str]:
        records, marks = read_records(store_of(estate.top)), read_marks(estate.marks)
        return violations(marks, records, load.promised, faults.excuses)

    print("Waiting for open jobs to end", flush=True)
    # After a reboot, a master waits a minute before it gives up on a job that was queued.
    poll(lambda: not any(NEVER_ENDED in each for each in broken_promises()), 90, interval=0.5)
    problems = [*broken_promises(), *faults.problems, *accidents(estate)]
    if with_rollouts:
        print(f"Rollouts: {dict(rollouts.states())}")
        problems += rollouts.problems()
    if executions() < scale.executions:
        problems.append(f"Only {executions()} executions fitted into the time limit")
    records = read_records(store_of(estate.top)).values()
    return Report(executions(), Counter(each[0].state for each in records), inflicted, problems)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--executions", type=int, default=0)
    parser.add_argument("--short", action="store_true", help="each kind of fault once")
    parser.add_argument("--only", default="", metavar="KIND", help="such as 'roll back'")
    parser.add_argument(
        "--break-epochs", action="store_true", help="show that the checker can fail"
    )
    options = parser.parse_args()
    if not FAKETIME:
        parser.error("clock steps need libfaketime")
    scale = SHORT if options.short else FULL
    scale = scale._replace(executions=options.executions or scale.executions, only=options.only)
    with Fleet(Path(sys.executable).parent, QUICK_RETRIES) as fleet:
        report = run(fleet, options.seed, scale, options.break_epochs, with_rollouts=True)
    print(f"{report.executions} executions under {report.faults.total()} faults")
    print(dict(report.faults), dict(report.states), sep="\n")
    print("\n".join(report.problems) or "Every promise was kept.")
    return bool(report.problems)


if __name__ == "__main__":
    sys.exit(main())
