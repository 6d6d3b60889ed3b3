"""Reusing a whole pillar: for the minion that it was made for, or for another with equal inputs.

Each minion's last record is on disk, since workers come and go. It is encrypted with a key that
exists only in the memory of this master's workers, so a restart, which a new release or setting
needs, makes it void. Each worker also tries the last few that it made without reading the id.
"""

import marshal
import os
import time
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any, cast

from msgspec import Struct
from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.master.workers.messages import PillarReply, PillarTask
from saltern.messages.codec import pack, unpack
from saltern.pillar.compiling import give_opts, pillar_roots
from saltern.pillar.presence import survey_roots
from saltern.pillar.rendering import Rendering
from saltern.render.diskcache import DiskCache
from saltern.render.hosts.grains import names_used
from saltern.render.reuse.checking import Check
from saltern.render.reuse.digests import Digests
from saltern.render.reuse.job import report_difference
from saltern.render.reuse.observing import Key, Step
from saltern.render.reuse.trace import Trace
from saltern.tree.backend import Backend

_FOLDERS = 8  # each has the limits of a `DiskCache`
_MAX_SHARED, _LARGEST_SHARED = 16, 1 << 20
_WITHOUT_OPTS = ("grains", "pillar", "id", "labels", "target", "tree", "files")
_ID_KEYS = (("id",), ("grains", "id"), ("opts", "id"), ("opts", "minion_id"))


class Compiled(Struct):
    """A pillar before its approval is judged."""

    reply: PillarReply
    grains_used: set[Any] | None  # None is all
    secrets: set[tuple[str, bool]]


class _Record(Struct, frozen=True):
    situation: bytes
    steps: list[Step]
    needs_opts: bool  # making them takes as long as all the rest of a check
    compiled: bytes  # so that each request gets a copy

    def open(self) -> Compiled:
        reply, grains_used, secrets = marshal.loads(self.compiled)
        return Compiled(unpack(reply, PillarReply), grains_used, secrets)


class _Files:
    """What was found of the trees after `since`. It is true for any request that came earlier."""

    def __init__(self) -> None:
        self.since = time.monotonic()
        self.digests: dict[bytes, dict[Key, bytes]] = defaultdict(dict)  # by situation
        self.surveys: dict[bytes, dict[str, bool]] = {}


class PillarReuse:
    """Make it before workers fork, so that they share the key."""

    def __init__(self, config: MasterConfig) -> None:
        self._config, self._key = config, os.urandom(32)
        self._shared: deque[_Record] = deque(maxlen=_MAX_SHARED)
        self._files = _Files()

    def compile(
        self, render: Rendering, task: PillarTask, afresh: Callable[[], Compiled]
    ) -> Compiled:
        """What `afresh()` gives, which must finish `render`. That has no `opts` yet."""
        ctx, digests, tree = render.ctx, Digests(float("inf")), pillar_roots(render)
        situation = _situation(task)
        old, check = self._find(render, task, situation, tree, may_call=True)
        if old and not self._config.render_reuse_verify:
            return old

        ctx.shared(give_opts)
        trace = Trace(ctx, tree, digests, check.answers)
        render.choose_tree = lambda *_: cast(Backend, trace.tree)
        with trace.span() as span:
            compiled = afresh()
        if old and (old.reply, old.secrets) != (compiled.reply, compiled.secrets):
            report_difference(f"the pillar of {task.minion}")
        if span.is_reusable:
            self._keep(task, situation, span.steps, compiled)
        return compiled

    def find_quickly(self, render: Rendering, task: PillarTask) -> Compiled | None:
        """Without a call, and without loading users' code."""
        return self._find(render, task, _situation(task), pillar_roots(render), may_call=False)[0]

    def _find(
        self, render: Rendering, task: PillarTask, situation: bytes, tree: Backend, may_call: bool
    ) -> tuple[Compiled | None, Check]:
        if task.asked_at >= self._files.since:
            self._files = _Files()
        ctx = render.ctx
        check = Check(ctx, tree, Digests(float("inf")), self._files.digests[situation])
        for record in self._candidates(task, situation):
            if record.needs_opts:
                has_calls = any(key[0] == "call" for key, _ in record.steps)
                if not may_call and (has_calls or ctx.extensions.sources("modules")):
                    continue
                ctx.shared(give_opts)
            if check.holds(record.steps):
                return self._fit(record.open(), render, task, situation), check
        return None, check

    def _fit(
        self, old: Compiled, render: Rendering, task: PillarTask, situation: bytes
    ) -> Compiled:
        """Add what belongs to this request, and not to the render."""
        assert old.reply.pillar, "a failure is never kept"
        old.reply.pillar.labels = task.labels
        if situation not in self._files.surveys:
            self._files.surveys[situation] = survey_roots(render.config)
        old.reply.sources |= self._files.surveys[situation]
        # The check has matched targets and made calls, which may have read other grains here.
        checked = names_used(render.ctx.grains)
        is_all = checked is None or old.grains_used is None
        old.grains_used = None if is_all else {*(checked or ()), *(old.grains_used or ())}
        return old

    def _candidates(self, task: PillarTask, situation: bytes) -> Iterator[_Record]:
        from saltern.render.reuse.encrypted import decrypt  # only workers load it

        disk, slot = self._place(task)
        if plain := decrypt(self._key, situation + slot.encode(), disk.get(slot) or b""):
            yield _Record(situation, *marshal.loads(plain))
        yield from (record for record in self._shared if record.situation == situation)

    def _keep(
        self, task: PillarTask, situation: bytes, steps: list[Step], compiled: Compiled
    ) -> None:
        from saltern.render.reuse.encrypted import encrypt

        needs_opts = any(map(_needs_opts, (key for key, _ in steps)))
        try:
            frozen = marshal.dumps((pack(compiled.reply), compiled.grains_used, compiled.secrets))
            plain = marshal.dumps((steps, needs_opts, frozen))
        except ValueError:  # such as a key that is an undefined variable
            return
        disk, slot = self._place(task)
        disk.put(slot, encrypt(self._key, situation + slot.encode(), plain))
        if len(plain) <= _LARGEST_SHARED and not any(key in _ID_KEYS for key, _ in steps):
            self._shared.appendleft(_Record(situation, steps, needs_opts, frozen))

    def _place(self, task: PillarTask) -> tuple[DiskCache, str]:
        """A minion has two slots, whatever it asks for."""
        slot = ascii((task.minion, task.request.is_usual))
        folder = str(zlib.crc32(slot.encode()) % _FOLDERS)
        return DiskCache(os.path.join(self._config.cachedir, "pillars", folder)), slot


def _needs_opts(key: Key) -> bool:
    return key[0] not in _WITHOUT_OPTS and key[:2] != ("extensions", "sources")


def _situation(task: PillarTask) -> bytes:
    """All of a task but what is checked as an input, or has no part in the render."""
    request = replace(task.request, grains=b"")
    rest = replace(task, minion="", labels={}, request=request, baseline=None, asked_at=0)
    return Digests(0).of(pack(rest))
