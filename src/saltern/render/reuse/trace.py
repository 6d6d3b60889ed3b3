"""Listing a render's inputs in the order in which it uses them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, TypeVar

from saltern import logs
from saltern.registry import Context
from saltern.registry.functions import Function
from saltern.registry.services import Files
from saltern.render.inputs import Call
from saltern.render.reuse.digests import Digests, NoDigestError
from saltern.render.reuse.observing import MAPPINGS, Answer, Key, Step, call_key, observe
from saltern.render.reuse.watching import Watch, watched_files

T = TypeVar("T")


class Span:
    """The inputs of a render, or of a part of one."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.is_reusable = True
        self.seen: dict[Key, bytes] = {}
        self.given: list[tuple[Any, bytes]] = []  # what the render got, and could have changed


class Trace:
    """Watches `ctx` while a span is open. `answers` are those that a check has already got."""

    def __init__(
        self, ctx: Context, tree: Files, digests: Digests, answers: Iterable[Answer] = ()
    ) -> None:
        self.ctx, self.digests = ctx, digests
        self._tree, self.tree = tree, watched_files(self, "tree", lambda: tree)
        self._answers = deque(answers)
        self._open: list[Span] = []
        self._watch = Watch(self)
        self._is_matching = False

    @contextmanager
    def span(self) -> Iterator[Span]:
        """Collect what is used inside. An outer span gets all that an inner one does."""
        span, logged = Span(), logs.records_emitted()
        self._open.append(span)
        if is_outermost := len(self._open) == 1:
            self._watch.start()
        try:
            for kind in MAPPINGS:
                if not dict.__len__(getattr(self.ctx, kind)):  # `json` asks an empty dict nothing
                    self.note((kind,))
            yield span
            if logs.records_emitted() != logged or (span.is_reusable and self._has_changed(span)):
                span.is_reusable = False
        finally:
            self._watch.write_back()
            if is_outermost:
                self._watch.stop()
            self._open.pop()

    def rule_out(self) -> None:
        for span in self._open:
            span.is_reusable = False

    def note(self, key: Key) -> None:
        """An input is about to be used."""
        if not self._open or key in self._open[-1].seen or not self._open[-1].is_reusable:
            return
        if key[0] in MAPPINGS:
            self.add(key, self._watch.look(*key))
        elif not (key == ("id",) and self._is_matching):
            # Looking for a function can load users' code.
            with self.paused() if key[0] in ("function", "extensions") else nullcontext():
                value = observe(self.ctx, self._tree, *key)
            self.add(key, value)

    def add(self, key: Key, value: Any) -> None:
        """The render has been given `value` for `key`."""
        if not self._open or not self._open[-1].is_reusable:
            return
        try:
            digest = self.digests.of(value)
        except NoDigestError:
            self.rule_out()
        else:
            self.add_step(key, digest, value)

    def add_step(self, key: Key, digest: bytes, value: Any = None) -> None:
        for span in self._open:
            if key[0] == "call" or key not in span.seen:
                span.steps.append((key, digest))
                span.seen[key] = digest
                if isinstance(value, dict | list | tuple | set):
                    span.given.append((value, digest))
            elif span.seen[key] != digest:  # it has changed during the render
                span.is_reusable = False

    def match(self, target: str, matcher: str | None, run: Callable[[], bool]) -> bool:
        """Note whether a target matches, in place of the id, so that minions can share a record."""
        self._is_matching = True
        try:
            matches = run()
        finally:
            self._is_matching = False
        self.add(("target", target, matcher), matches)
        return matches

    def call(self, call: Call, run: Callable[[], T]) -> T:
        self.rule_out()
        with self.paused():
            return run()

    def call_function(
        self, function: Function, reads: bool, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        """Run one that is not `data`. What it uses is not watched: its result is the input."""
        try:
            key = call_key(function.name, args, kwargs) if reads else None
        except ValueError:
            key = None
        if key is None:
            self.rule_out()
        try:
            with self.paused():
                value = self._answer(function, key, args, kwargs)
        except BaseException:
            self.rule_out()
            raise
        if key:
            self.add(key, value)
        return value

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Give `ctx` its own data back, for code that must not see a difference."""
        if not self._watch.is_on:
            yield
            return
        self._watch.write_back()
        self._watch.stop()
        try:
            yield
        finally:
            self._watch.start()

    def _answer(
        self, function: Function, key: Key | None, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        if self._answers and self._answers[0].key == key:
            answer = self._answers.popleft()
            if answer.error:
                raise answer.error
            return answer.value
        self._answers.clear()
        plain = self._watch.original
        return function.call(self.ctx, [*map(plain, args)], {k: plain(kwargs[k]) for k in kwargs})

    def _has_changed(self, span: Span) -> bool:
        try:
            return any(self.digests.of(value) != digest for value, digest in span.given)
        except NoDigestError:
            return True
