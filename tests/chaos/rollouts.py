"""Rollouts in a row, whose change leaves evidence outside Saltern. Most are meant to halt."""

import contextlib
import random
import sqlite3
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from chaos.checker import query
from chaos.estate import Estate, store_of
from chaos.load import client_of
from support.fleet import Master, read

from saltern.errors import SalternError
from saltern.messages.base import Request
from saltern.messages.codec import unpack
from saltern.messages.pins import PIN, Pin
from saltern.messages.rollouts import Rollout, Settings, StartRollout, SteerRollout

# The limit is lifted because a "full disk" must not hide the evidence.
_CHANGE = "mark: {cmd.run: [name: 'ulimit -S -f unlimited; echo %s {{ grains.id }} >> %s']}"
_CHECK = "well: test.{{ 'fail' if grains.id == '%s' else 'succeed' }}_without_changes"
_PATIENCE = 3.0


class Attempt(NamedTuple):
    waves: list[list[str]]
    poisoned: str  # the host that fails its check, if there is one


def violations(
    attempts: Mapping[str, Attempt], touched: set[tuple[str, str]], halts: Mapping[str, int]
) -> list[str]:
    """`touched` has tokens and hosts, and `halts` the wave at which the store says each halted."""
    found = []
    for token, (waves, poisoned) in attempts.items():
        must_halt = next((n for n, wave in enumerate(waves) if poisoned in wave), len(waves))
        last = min(must_halt, halts.get(token, must_halt))
        found += [
            f"{token} reached {host} after it had halted in wave {last + 1}"
            for wave in waves[last + 1 :]
            for host in wave
            if (token, host) in touched
        ]
    return found


class Rollouts:
    """The first minion is left out, since a fault needs to apply states to it."""

    def __init__(self, estate: Estate, chance: random.Random) -> None:
        self._estate, self._chance = estate, chance
        self._marks = estate.fleet.root / "rollout-marks"
        self._attempts: dict[str, Attempt] = {}
        self._halts: dict[str, int] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        done = threading.Event()

        def work() -> None:
            while not done.wait(0.5):
                # A master that is down, or whose store is being replaced, is tried again.
                with contextlib.suppress(SalternError, OSError, sqlite3.Error, IndexError):
                    self._step()

        thread = threading.Thread(target=work)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def states(self) -> Counter[str]:
        return Counter(rollout.state for rollout in self._stored())

    def problems(self) -> list[str]:
        touched = {tuple(line.split()) for line in read(self._marks).splitlines()}
        found = violations(self._attempts, touched, self._halts)
        if not any(token in self._halts for token, _ in touched):
            found.append("No rollout both changed a host and halted, so none was put to the test")
        return found

    def _stored(self) -> list[Rollout]:
        rows = query(store_of(self._estate.top), "SELECT record FROM rollouts")
        return [unpack(record, Rollout) for (record,) in rows]

    def _step(self) -> None:
        stored, top = self._stored(), self._estate.top
        for rollout in stored:
            if rollout.state == "halted":  # a store that is rolled back may later say less
                self._halts.setdefault(rollout.target, rollout.wave)
            if rollout.state == "paused":  # as it is after a rollback
                _ask(top, SteerRollout(rollout.id, "abort", "chaos"))
        if not any(rollout.step for rollout in stored):
            self._release_forgotten({rollout.id for rollout in stored})
            self._start()

    def _release_forgotten(self, known: set[str]) -> None:
        for site in self._estate.sites:
            pins = query(store_of(site), f"SELECT value FROM facts WHERE name = '{PIN}'")
            for forgotten in {unpack(pin, Pin).rollout for (pin,) in pins} - known:
                _ask(site, SteerRollout(forgotten, "release", "chaos"))

    def _start(self) -> None:
        token, hosts = f"change{len(self._attempts)}", [m.name for m in self._estate.minions[1:]]
        self._chance.shuffle(hosts)
        waves = [hosts[:1], hosts[1:2], hosts[2:]]
        self._attempts[token] = Attempt(waves, self._chance.choice([*hosts[:2], ""]))
        for master in self._estate.masters:
            master.write_state(f"{token}.sls", _CHANGE % (token, self._marks))
            master.write_state(f"{token}-check.sls", _CHECK % self._attempts[token].poisoned)
        undo = self._chance.random() < 0.5
        settings = Settings([token], [f"{token}-check"], soak=0.2, undo=undo, timeout=5)
        _ask(self._estate.top, StartRollout("chaos", token, settings, waves))


def _ask(master: Master, request: Request) -> None:
    with contextlib.closing(client_of(master).connect()) as channel:
        channel.start(request)(_PATIENCE)
