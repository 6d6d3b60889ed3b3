"""`state.undo`: from a job's journal to results in the shape of a state run's."""

import time
from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from saltern.engine.calling import Caller
from saltern.engine.chunks import read_chunk
from saltern.engine.converging import failure
from saltern.engine.listening import as_mod_watch
from saltern.engine.low import Result
from saltern.engine.results import result_of
from saltern.errors import SalternError
from saltern.ops.journal import Entry, Record, StateNote
from saltern.ops.reverting import Reverter, took_effect
from saltern.registry import Context, Outcome
from saltern.registry.chunk import Chunk, StateRun
from saltern.secrecy import MASK

_SHARE_USED = "The job filled its share of journal_max_size, so its later changes are not recorded"
_NOT_KEPT = "Left alone: the old state was unreadable, or too large for journal_max_size"
_NO_ENDING = "Left alone: the journal does not say what the job left here"


class Undo:
    def __init__(self, ctx: Context, records: Sequence[Record], dry_run: bool) -> None:
        self._ctx, self._dry_run = ctx, dry_run
        self._records = [r for r in records if isinstance(r, StateNote) or took_effect(r)]
        self._notes = {each.state: each for each in records if isinstance(each, StateNote)}
        entries = [each for each in self._records if isinstance(each, Entry)]
        self._with_entries = {each.state for each in entries}
        self._reverter = Reverter(ctx.applier, entries, dry_run)
        self._caller = Caller(ctx, StateRun([], {}), mock=False)
        self._results: dict[str, Result] = {}
        self._restored: dict[str, StateNote] = {}  # with the packages as this undo changed them

    def run(self) -> dict[str, Result]:
        for record in reversed(self._records):
            if isinstance(record, Entry):
                self._revert(record)
            else:
                self._revert_the_rest(record)
        watchers: dict[str, Chunk] = {}
        for note in self._restored.values():
            watchers |= {chunk.tag: chunk for chunk in map(read_chunk, note.watchers)}
            if not self._dry_run:  # so that undoing this undo triggers them too
                self._ctx.applier.journal.note(replace(note, time=time.time(), irreversible=[]))
        for chunk in map(as_mod_watch, watchers.values()):
            self._report(chunk, self._caller.call(chunk, (), self._dry_run))
        return self._results

    def _revert(self, entry: Entry) -> None:
        if entry.op is None:
            self._report(Chunk("journal", "journal", "state", "undo"), Outcome(False, _SHARE_USED))
            return
        path, note = entry.op.paths()[0], self._notes.get(entry.state)
        self._ctx.applier.journal.state = entry.state
        outcome = self._outcome_of(entry)
        if note and outcome.changes:
            self._restored.setdefault(note.state, replace(note, packages={}))
        if note and note.is_hidden:
            path, outcome.comment = MASK, outcome.comment.replace(path, MASK)
        self._report(Chunk(note.label if note else path, path, "file", "undo"), outcome)

    def _outcome_of(self, entry: Entry) -> Outcome:
        if entry.undo is None or entry.ending is None:
            return Outcome(False, _NOT_KEPT if entry.undo is None else _NO_ENDING)
        try:
            if not self._reverter.revert(entry):
                return Outcome(True, "It is as before the job already")
        except (SalternError, OSError) as error:
            return failure(error)
        # No diff: the old content may hold a secret that this job does not know.
        done = "restored" if entry.found else "removed"
        if self._dry_run:
            return Outcome(None, f"It would be {done}", {"undone": done})
        return Outcome(True, f"It was {done}", {"undone": done})

    def _revert_the_rest(self, note: StateNote) -> None:
        kept = [name for name in note.packages if not self._revert_package(note, name)]
        if names := [f"package {name}" for name in kept] if note.packages else note.irreversible:
            comment = f"Not taken back, as it has no inverse: {', '.join(names)}"
            if note.state in self._with_entries:
                comment = f"Only the changes to files can be taken back of: {', '.join(names)}"
            outcome = Outcome(True, comment, warnings=[comment], extra={"no_inverse": names})
            self._report(Chunk(note.label, note.label, "state", "undo"), outcome)

    def _revert_package(self, note: StateNote, name: str) -> bool:
        """False if there is no old version to go back to. One that the job added stays."""
        old, new = note.packages[name]
        chunk = Chunk(note.label, name, "pkg", "installed", {"version": old})
        try:
            installed = self._ctx.call_internal("pkg.version", name)
            if installed == old:
                return True
            if not old or old not in self._versions_on_offer(name):
                return False
        except SalternError:
            return False
        if installed != new:
            outcome = Outcome(False, f"Left alone, because of later changes to {name}")
        else:
            outcome = self._caller.call(chunk, (), self._dry_run)
        if outcome.changes:
            so_far = self._restored.get(note.state, replace(note, packages={}))
            packages = so_far.packages | {name: (new, old)}
            self._restored[note.state] = replace(so_far, packages=packages)
        self._report(chunk, outcome)
        return True

    def _versions_on_offer(self, name: str) -> Any:
        return self._ctx.call_internal("pkg.list_repo_pkgs", name).get(name, ())

    def _report(self, chunk: Chunk, outcome: Outcome) -> None:
        """Several entries for one path give one result: the last, unless one has failed."""
        before = self._results.get(chunk.tag)
        if before is None or before["result"] is not False:
            number = before["__run_num__"] if before else len(self._results)
            self._results[chunk.tag] = result_of(chunk, outcome) | {"__run_num__": number}
