"""Which words can end a command line."""

import contextlib
import os
import re
import shlex
from collections.abc import Iterable
from typing import Any

from saltern import output
from saltern.cli.shell.catalogue import COMMANDS, Command, Option, describe
from saltern.cli.shell.names import Names
from saltern.errors import SalternError
from saltern.logs import LEVELS

Candidates = dict[str, str]  # each word's description

# Names come from minions and from files. Only those that need no quotes reach a shell.
_PLAIN = re.compile(r"[\w.,:@+=/-]+")
_VALUES: dict[str, Iterable[str]] = {
    "output": output.OUTPUTTERS,
    "state_output": output.STATE_OUTPUTS,
    "log_level": LEVELS,
    "log_level_logfile": LEVELS,
    "list": ("accepted", "unaccepted", "rejected", "denied", "all"),
}
# For each option of salt-key, the part of the list of keys that it takes; "" is all of it.
_KEYS = {"accept": "minions_pre", "reject": "minions_pre"} | dict.fromkeys(
    ("print", "delete", "finger", "label", "syndic", "no_syndic"), ""
)
_TAKE_SLS = re.compile(
    r"state\.(apply|test|plan|(show_)?(low_)?sls(_exists)?|orch|orchestrate|orch\w*_show_sls)"
)


def complete(line: str) -> Candidates:
    """`line` ends at the cursor. Where there is no candidate, shells offer files."""
    *words, typed = _split(line)
    program = os.path.basename(words[0]) if words else ""
    if program not in COMMANDS:
        return {}
    found = _Line(program, words[1:]).candidates(typed)
    return {w: found[w] for w in sorted(found) if w.startswith(typed) and _PLAIN.fullmatch(w)}


def _split(line: str) -> list[str]:
    """The last word is the one being typed. It may be empty, or lack its closing quote."""
    for quote in ("", "'", '"'):
        with contextlib.suppress(ValueError):
            *words, last = shlex.split(f"{line}_{quote}")
            return [*words, last[:-1]]
    return [""]


class _Line:
    """The words before the cursor, read leniently: nothing is checked, and nothing is done."""

    def __init__(self, program: str, words: list[str]) -> None:
        self._program = program
        self._command: Command = describe(program, words[:1])
        self._words: list[str] = []
        self._given: dict[str, Any] = {}
        self._pending: Option | None = None  # it still needs its value
        for word in words:
            self._read(word)
        self._names = Names(program, self._given)

    def _read(self, word: str) -> None:
        name, equals, value = word.partition("=")
        if self._pending:
            self._given[self._pending.dest], self._pending = word, None
        elif not word.startswith("-"):
            self._words.append(word)
            self._command = self._command.subcommands.get(word, self._command)
        elif option := self._option(name):
            self._given[option.dest] = value if equals else option.names[-1]
            self._pending = option if option.value and not equals else None

    def _option(self, name: str) -> Option | None:
        return next((option for option in self._command.options if name in option.names), None)

    def candidates(self, typed: str) -> Candidates:
        try:
            return self._candidates(typed)
        except (SalternError, OSError):  # a prompt is no place for "the master is not running"
            return {}

    def _candidates(self, typed: str) -> Candidates:
        name, equals, value = typed.partition("=")
        if self._pending:
            return _undescribed(self._values(self._pending))
        if typed.startswith("--") and equals:
            option = self._option(name)
            return _undescribed(self._values(option) if option else (), typed.removesuffix(value))
        if typed.startswith("-"):
            return {name: option.help for option in self._command.options for name in option.names}
        if self._program == "saltern":
            choices = (c for o in self._command.options if not o.names for c in o.choices)
            tools = {name: each.description for name, each in self._command.subcommands.items()}
            return tools | _undescribed(choices)
        return self._positional(typed)

    def _values(self, option: Option) -> Iterable[str]:
        if self._program == "salt-key" and option.dest in _KEYS:
            return self._names.keys(_KEYS[option.dest])
        if option.dest == "eauth":
            return self._names.master.external_auth
        return option.choices or _VALUES.get(option.dest, ())

    def _positional(self, typed: str) -> Candidates:
        words, listed = self._words, typed[: typed.rfind(",") + 1]
        if self._program in ("salt", "salt-cp", "salt-ssh"):
            if not words:
                return _undescribed(self._targets(), listed)
            words = words[1:]
        if self._program not in ("salt", "salt-call", "salt-run", "salt-ssh"):
            return {}
        if not words or words[0] == "sys.doc":
            functions = self._names.functions(typed.removeprefix(listed))
            return {listed + name: summary for name, summary in functions.items()}
        if len(words) == 1 and _TAKE_SLS.fullmatch(words[0]) and "=" not in typed:
            return _undescribed(self._names.states(), listed)
        return {}

    def _targets(self) -> Iterable[str]:
        kind = self._given.get("target_type", "--list")
        if kind == "--nodegroup":
            return self._names.master.nodegroups
        return self._names.minions() if kind in ("--list", "--compound") else ()


def _undescribed(words: Iterable[str], prefix: str = "") -> Candidates:
    return {f"{prefix}{word}": "" for word in words}
