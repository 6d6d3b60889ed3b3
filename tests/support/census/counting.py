"""Counting the calls that the tests make, in this process and through commands or the API."""

import functools
import re
import sys
from pathlib import Path

import call_probe
import httpx
from conformance.run import Scratch

from saltern.registry import functions
from support import probing
from support.census.asserted import TESTS, is_asserted
from support.fleet import Fleet
from support.throwaway import ThrowawayRoot


class Counter:
    """`calls` gathers "KIND NAME" for each call whose result is asserted."""

    def __init__(self, patch, log: Path, test_folder: Path):
        self.calls = set()
        self._log, self._roots = log, (TESTS, test_folder)
        probing.enable(patch, PROBE_CALLS=log)
        patch.setattr(functions.BuiltIn, "call", functions.BuiltIn.call)  # restored at the end
        call_probe.install(functions, self._count_own)
        for owner, method in (
            (Fleet, "cli"),
            (Scratch, "call"),
            (ThrowawayRoot, "run"),
            (httpx.Client, "send"),
        ):
            patch.setattr(owner, method, self._counting(getattr(owner, method)))

    def _count_own(self, kind, name, _requested):
        call = f"{kind} {name}"
        if call not in self.calls and is_asserted(sys._getframe(), self._roots):
            self.calls.add(call)

    def _counting(self, drive):
        """Count what other processes ran meanwhile, if it is what the driver asked them for."""

        @functools.wraps(drive)
        def counted(driver, *args, **kwargs):
            log = driver.from_outside(self._log) if isinstance(driver, ThrowawayRoot) else self._log
            start = log.stat().st_size if log.exists() else 0
            result = drive(driver, *args, **kwargs)
            asked = set(re.findall(r"\w+(?:\.\w+)+", " ".join(map(_text_of, args))))
            ran = {f"{kind} {name}" for kind, name, by in _read(log, start) if by in asked}
            if ran - self.calls and is_asserted(sys._getframe(), self._roots):
                self.calls |= ran
            return result

        return counted


def _text_of(argument):
    if isinstance(argument, httpx.Request):
        is_sent = isinstance(argument.stream, httpx.ByteStream)
        return f"{argument.url} {argument.content if is_sent else ''}"
    return str(argument)


def _read(log, start):
    if not log.exists():  # its root has ended
        return []
    with log.open() as file:
        file.seek(start)
        return [line.split() for line in file if line.endswith("\n")]
