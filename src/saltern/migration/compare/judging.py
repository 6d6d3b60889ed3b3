"""Deciding whether one host can move, in words that hold none of its secrets."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import groupby, takewhile, zip_longest
from posixpath import normpath
from typing import Any

from saltern.errors import ErrorList, PillarError, SalternError
from saltern.messages.codec import pack, unpack_value
from saltern.migration.compare.differences import (
    ABSENT,
    Difference,
    differing,
    differing_states,
    key_of,
)
from saltern.migration.compare.masking import without_pillar
from saltern.migration.compare.needs import Needs
from saltern.migration.compare.records import Compiled, Low, Rendered, Verdict
from saltern.migration.compare.salt_library import SaltLibrary
from saltern.migration.compare.saltern_side import SalternSide
from saltern.migration.findings import Finding, lacks_named_in
from saltern.preview.contents import Content
from saltern.registry.chunk import Chunk

_PLACE = re.compile(r"Rendering SLS '\S+' failed: |[\w./-]+(, line \d+[a-z ]*)?: ")
_SAME_ON_ANY_HOST = ("pillar.", "config.", "cp.", "random.", "pkg.version_cmp")
_UNSURE_ANSWERS = {
    "held": "{} could change something, so it was not run and gave an empty answer.",
    "failed": "{} does not work on this master, so it gave an empty answer.",
    "read": "{} was answered by this master, not by the minion.",
    "ran": "{} ran on this master, not on the minion.",
}


class Judge:
    """`ask_salt` compiles the host anew. A value that Salt itself varies is not a difference."""

    def __init__(
        self,
        ask_salt: Callable[[], Compiled],
        make_side: Callable[[Compiled], SalternSide],
        library: SaltLibrary,
        *,
        is_ordered: bool,
        show_values: bool,
    ) -> None:
        self._ask_salt, self._is_ordered, self._show_values = ask_salt, is_ordered, show_values
        self._salt = ask_salt()
        self._side = make_side(self._salt)
        self._needs = Needs(self._side.ctx, library, self._salt)
        self._secrets = self._side.on_master.secrets
        self._verdict = Verdict(self._side.ctx.config.id)

    @cached_property
    def _salt_again(self) -> Compiled:
        return self._ask_salt()

    def verdict(self) -> Verdict:
        salt, verdict = self._salt, self._verdict
        found = list(self._compare()) if salt.pillar is not None else []
        lacks = list(self._needs.unmet())
        if salt.errors:
            part = "pillar" if salt.pillar is None else "states"
            cause = self._safe(salt.errors[0], is_pillar=salt.pillar is None)
            verdict.not_judged = f"Salt cannot compile its {part} here: {cause}"
        by_cause = {each.cause: each for each in reversed([*lacks, *found])}
        verdict.blockers = [by_cause[cause] for cause in sorted(by_cause)]
        verdict.caveats += self._needs.caveats
        verdict.caveats += [
            _UNSURE_ANSWERS[call.how].format(call.name.replace("cmd.shell", "cmd.run"))
            for call in salt.calls
            if call.how in _UNSURE_ANSWERS
            and f"function {call.name}" not in by_cause
            and not (call.how == "read" and call.name.startswith(_SAME_ON_ANY_HOST))
        ]
        verdict.caveats = sorted(set(verdict.caveats))
        verdict.states = len(set(map(key_of, salt.low or [])))
        return verdict

    def _compare(self) -> Iterator[Finding]:
        """States get Salt's pillar if Saltern's differs, so that one cause is reported once."""
        pillar = self._salt.pillar or {}
        try:
            ours = self._side.compile_pillar()
        except SalternError as error:
            yield from self._failure("pillar", error)
        else:
            differences = list(differing(pillar, ours))
            pillar = pillar if differences else ours
            yield from self._pillar_findings(differences)
        try:
            chunks = self._side.compile_states(pillar).chunks
        except (SalternError, ImportError) as error:
            if self._salt.low is not None:
                yield from self._failure("compile", error)
            return
        if self._salt.low is not None:
            low = unpack_value(pack([chunk.as_low() for chunk in chunks]))
            yield from self._state_findings(self._salt.low, low)
            yield from self._file_findings(self._salt.low, chunks)

    def _pillar_findings(self, differences: list[Difference]) -> Iterator[Finding]:
        again = self._salt_again.pillar if differences else None
        varying = {each.path for each in differing(self._salt.pillar, again)}
        for each in differences:
            # A key that only one side has may be a value that the other side read differently.
            shared = each.path[:-1] if ABSENT in (each.salt, each.saltern) else each.path
            keys = [*takewhile(lambda key: key not in self._secrets.names, shared)]
            path = self._secrets.redact(":".join(map(str, shared[: len(keys) + 1]))) or "top level"
            if each.path in varying:
                self._note_varying(f"The pillar {path}")
            else:
                yield Finding("pillar", f"differs at {path}", self._describe(each))

    def _state_findings(self, salt: list[Low], ours: list[Low]) -> Iterator[Finding]:
        differences = list(differing_states(salt, ours, self._is_ordered))
        again = self._salt_again.low if differences else None
        varying = {each.path for each in differing_states(salt, again or salt, self._is_ordered)}
        for each in differences:
            sls, function, *argument = each.path
            place = f"{' of '.join([*map(str, argument), function])} in SLS {sls}"
            if each.path in varying:
                self._note_varying(place)
            else:
                yield Finding("low state", f"differs at {place}", self._describe(each))

    def _file_findings(self, low: list[Low], chunks: list[Chunk]) -> Iterator[Finding]:
        by_key = {key_of(chunk.as_low()): chunk for chunk in chunks}
        for at, group in groupby(self._salt.files, lambda file: file.state):
            if not (chunk := by_key.get(key_of(low[at]))):
                continue
            files = [(file, _name_of(file, chunk)) for file in group]
            failed = [name for file, name in files if file.text is None]
            try:
                ours = {normpath(k): v for k, v in self._side.render(chunk, chunks).items()}
            except (SalternError, ImportError) as error:
                if not failed:
                    yield from self._failure("file", error, files[0][1])
                    continue
                yield from (each for each in lacks_named_in(str(error)) if each.kind == "renderer")
                ours = {}
            for file, name in files:
                if file.text is not None and (content := ours.get(normpath(file.name))):
                    self._verdict.files += 1
                    yield from self._text_findings(name, file, content)
                elif file.text is not None and not failed:
                    self._verdict.caveats.append(f"Saltern does not copy {name}: not compared.")
            self._verdict.caveats += [f"Salt cannot render {n} here: not compared." for n in failed]

    def _text_findings(self, name: str, file: Rendered, ours: Content) -> Iterator[Finding]:
        if Content.of(file.text or b"").digest == ours.digest:
            return
        differences = _differing_lines(file.text, ours.data)
        again = [each for each in self._salt_again.files if each.source == file.source]
        texts = [each.text for each in again if each.name == file.name] or [file.text]
        varying = {each.path for each in _differing_lines(file.text, texts[0])}
        if first := next((each for each in differences if each.path not in varying), None):
            values = f" {self._describe(first)}" if self._show_values else ""
            line = "" if ours.data is None else f"First at line {first.path[0]}.{values}"
            yield Finding("file", f"{name} differs", line)
        else:
            self._note_varying(f"Part of {name}")

    def _note_varying(self, what: str) -> None:
        self._verdict.caveats.append(f"{what} changes with each render: not compared.")

    def _failure(self, kind: Any, error: Exception, name: str = "") -> Iterator[Finding]:
        detail = error.detail if isinstance(error, PillarError) else ""
        if lacks := list(lacks_named_in(f"{error}\n{detail}")):
            yield from lacks
            return
        for problem in error.problems if isinstance(error, ErrorList) else [str(error)]:
            text = self._safe(detail if detail and self._show_values else problem)
            if name:
                yield Finding(kind, f"{name} does not render", text)
            else:
                yield Finding(kind, f"fails: {text}")

    def _describe(self, difference: Difference) -> str:
        if self._show_values:
            return f"Salt has {difference.salt!r:.300}, Saltern {difference.saltern!r:.300}."
        if ABSENT in (difference.salt, difference.saltern):
            return f"{'Saltern' if difference.salt == ABSENT else 'Salt'} has more there."
        kinds = [type(each).__name__ for each in (difference.salt, difference.saltern)]
        return "" if kinds[0] == kinds[1] else "Salt has a {}, Saltern a {}.".format(*kinds)

    def _safe(self, error: str, is_pillar: bool = False) -> str:
        """An error's first line, less whatever it may have quoted from pillar."""
        if self._show_values:
            return error
        line = error.partition("\n")[0]
        if is_pillar:  # there is no pillar to tell what is secret
            return line.partition(": ")[0]
        place = found[0] if (found := _PLACE.match(line)) else ""
        cause = without_pillar(line.removeprefix(place), self._salt.pillar)
        return self._secrets.redact(place + cause)[:300]


def _name_of(file: Rendered, chunk: Chunk) -> str:
    """Its source, since a destination may have been made from a secret."""
    return file.source.partition("?")[0] or f"contents in SLS {chunk.sls}"


def _differing_lines(salt: bytes | None, saltern: bytes | None) -> list[Difference]:
    sides = ((text or b"").splitlines(keepends=True) for text in (salt, saltern))
    lines = enumerate(zip_longest(*sides, fillvalue=b""), 1)
    return [Difference((number,), left, right) for number, (left, right) in lines if left != right]
