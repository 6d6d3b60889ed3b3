"""The text of a crontab. Only what stands below the marker is managed."""

import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line
from saltern.modules.cron.jobs import DISABLED_MARK, IDENTIFIER_MARK, Job, find_job, read_identifier
from saltern.modules.file.edits.text import split_lines, terminated

MARKER = "# Lines below here are managed by Salt, do not edit\n"

_VARIABLE = re.compile(r"([^\s=#@*][^\s=]*)\s*=(.*)")
_JOB = re.compile(r"(@\S+|[^\s#]\S*(?:\s+\S+){4})\s+(.+)")


class Variable(Struct, frozen=True):
    name: str
    value: str

    def text(self) -> str:
        return f"{self.name}={self.value}\n"


def make_variable(name: str, value: Any) -> Variable:
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise ArgumentError(f"Invalid name for a cron variable: {name!r}")
    text = "" if value is None else one_line(str(value).strip(), f"the value of {name}")
    return Variable(name, text or '""')


class Passage(Struct, frozen=True):
    """Lines as they were written, and what they mean if they are understood."""

    text: str
    entry: Job | Variable | None = None


class Crontab:
    def __init__(self, text: str) -> None:
        self.text = text
        lines = split_lines(terminated(text))
        border = lines.index(MARKER) if MARKER in lines else len(lines)
        self._head = "".join(lines[:border])
        self._passages = _parse(lines[border + 1 :])

    def describe(self) -> dict[str, list[Any]]:
        jobs, variables = self.jobs(), self.variables()
        return {
            "pre": [line.removesuffix("\n") for line in split_lines(self._head)],
            "crons": [job.describe() for job in jobs if not job.is_special],
            "special": [job.describe() for job in jobs if job.is_special],
            "env": [{"name": each.name, "value": each.value} for each in variables],
        }

    def jobs(self) -> list[Job]:
        return [each.entry for each in self._passages if isinstance(each.entry, Job)]

    def variables(self) -> list[Variable]:
        return [each.entry for each in self._passages if isinstance(each.entry, Variable)]

    def find_job(
        self, cmd: str, identifier: str | None, fits: Callable[[Job], bool] = bool
    ) -> Job | None:
        return find_job(filter(fits, self.jobs()), cmd, identifier)

    def with_job(self, wanted: Job) -> tuple[str, str]:
        """The new text, and what became of the job: "new", "updated" or "present"."""
        old = self.find_job(wanted.cmd, wanted.identifier)
        return self._with(wanted.settled(old), old)

    def with_variable(self, wanted: Variable) -> tuple[str, str]:
        namesakes = [each for each in self.variables() if each.name == wanted.name]
        return self._with(wanted, namesakes[0] if namesakes else None)

    def without(self, entries: list[Job] | list[Variable]) -> str:
        if not entries:
            return self.text
        return self._render([each for each in self._passages if each.entry not in entries])

    def _with(self, new: Job | Variable, old: Job | Variable | None) -> tuple[str, str]:
        if new == old:
            return self.text, "present"
        passages = list(self._passages)
        entries = [each.entry for each in passages]
        if old:
            passages[entries.index(old)] = Passage(new.text(), new)
        else:
            # Right below another entry, so that no loose comment becomes the new one's.
            ends = (n for n, each in enumerate(entries, 1) if each and _rank(each) <= _rank(new))
            passages.insert(max(ends, default=0), Passage(new.text(), new))
        return self._render(passages), "updated" if old else "new"

    def _render(self, passages: list[Passage]) -> str:
        return self._head + MARKER + "".join(each.text for each in passages)


def _rank(entry: Job | Variable) -> int:
    """Variables go first, since they reach only the jobs below them."""
    return 0 if isinstance(entry, Variable) else 2 if entry.is_special else 1


def _parse(lines: list[str]) -> list[Passage]:
    """The comments right above a job are part of it."""
    passages: list[Passage] = []
    notes: list[str] = []
    for line in lines:
        bare = line.strip()
        if variable := _VARIABLE.fullmatch(bare):
            passages += map(Passage, notes)
            passages.append(Passage(line, Variable(variable[1], variable[2].strip())))
        elif job := _JOB.fullmatch(bare.removeprefix(DISABLED_MARK)):
            comment, identifier = _read_notes(notes)
            when, commented = tuple(job[1].split()), bare.startswith(DISABLED_MARK)
            entry = Job(when, job[2], identifier, comment, commented)
            passages.append(Passage("".join([*notes, line]), entry))
        elif bare.startswith("#") or (not bare and IDENTIFIER_MARK in "".join(notes)):
            notes.append(line)
            continue
        else:
            passages += map(Passage, [*notes, line])
        notes = []
    return [*passages, *map(Passage, notes)]


def _read_notes(notes: list[str]) -> tuple[str | None, str | None]:
    lines, identifier = [], None
    for note in notes:
        words, found, rest = note.lstrip("# ").partition(f"{IDENTIFIER_MARK}:")
        lines.append(words.rstrip())
        identifier = rest.strip() if found else identifier
    return "\n".join(lines).strip() or None, read_identifier(identifier)
