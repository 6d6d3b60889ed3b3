"""Reusing what Jinja printed and what YAML gave, so that neither has to be imported."""

from collections.abc import Callable
from typing import Any

from msgspec import structs

from saltern import logs
from saltern.config import MasterConfig
from saltern.dialect.yaml import load_yaml
from saltern.registry import Context
from saltern.render.inputs import recorder_of
from saltern.render.reuse.checking import Check
from saltern.render.reuse.digests import Digests, NoDigestError
from saltern.render.reuse.store import Store
from saltern.render.source import Source

log = logs.Log(__name__)

# Bytes of data that a job may digest, and more for each render. Without a limit, a small template
# that reads one value of a huge pillar key would cost more to check than to render.
_FIRST_BUDGET, _BUDGET_FOR_EACH = 4 << 20, 32 << 10


class Reuse:
    """For one job on a minion."""

    def __init__(self, ctx: Context) -> None:
        self._ctx, self._store = ctx, Store(ctx.config.cachedir, ctx.secrets)
        self._digests = Digests(_FIRST_BUDGET)
        self._kept_output: str | None = None

    def jinja(self, source: Source, render: Callable[[Source], str]) -> str:
        """What `render(source)` gives."""
        ctx, secrets, store = self._ctx, self._ctx.secrets, self._store
        self._digests.budget += _BUDGET_FOR_EACH
        config, given = ctx.config, self._given(source)
        if not given or not (slot := self._slot(source, given)):
            return render(source)
        text, key, uses = self._digest(source.text), store.key(), secrets.uses
        check, old = Check(ctx, source.files, self._digests), store.get(slot, text)
        holds = old and check.holds(old[0]) and store.key() == key
        if holds and not config.render_reuse_verify:
            _, self._kept_output, more_uses = old
            secrets.uses = max(secrets.uses, uses + more_uses)  # the check's calls have counted
            return str(self._kept_output)

        from saltern.render.reuse.trace import Trace

        trace = Trace(ctx, source.files, self._digests, check.answers)
        with trace.span() as span:
            output = render(structs.replace(source, files=trace.tree))
        record = span.steps, output, secrets.uses - uses
        if holds and record[1:] != old[1:]:
            report_difference(source.file)
        is_as_before = ctx.config is config and store.key() == key and self._given(source) == given
        # Pillar's secrets are not known until it is complete, and a call may have fetched one.
        may_hide_secret = source.is_pillar and any(key[0] == "call" for key in span.seen)
        is_reusable = span.is_reusable and is_as_before and not may_hide_secret
        if is_reusable and store.put(slot, text, record):
            self._kept_output = output
        return output

    def yaml(self, text: str, source: Source) -> Any:
        """Only a tree's file or its kept output: a command or `gpg` may have given a secret."""
        is_known = text in (source.text, self._kept_output)
        if not is_known or not source.files.find(source.file, source.saltenv):
            return load_yaml(text, source.file)
        slot = self._digest(f"{(source.file, source.saltenv, source.is_pillar)}")
        digest = self._digest(text)
        kept = self._store.get(slot, digest)
        if kept and not self._ctx.config.render_reuse_verify:
            return kept[0]
        data = load_yaml(text, source.file)
        if kept and repr(kept[0]) != repr(data):
            report_difference(source.file)
        self._store.put(slot, digest, [data])
        return data

    def _digest(self, text: str) -> bytes:
        return self._digests.of(text.encode(errors="surrogatepass"))

    def _given(self, source: Source) -> bytes | None:
        try:
            return self._digests.of(source.variables)
        except NoDigestError:
            return None

    def _slot(self, source: Source, given: bytes) -> bytes | None:
        """The digest of what a render is given. None if that cannot be watched."""
        ctx = self._ctx
        if any(type(data) is not dict for data in (ctx.grains, ctx.pillar, ctx.opts)):
            return None
        name = source.text if source.file.startswith("<") else source.file  # as "<command>"
        place = name, source.file, source.saltenv, source.is_pillar, ctx.saltenv
        settings = structs.astuple(ctx.config), logs.threshold()
        try:
            return self._digests.of([place, settings, given])
        except NoDigestError:
            return None


def reuse_for(ctx: Context) -> Reuse | None:
    """None on a master, which reuses whole pillars, and while something else records."""
    config = ctx.config
    is_on = config.render_reuse and config.cachedir and not isinstance(config, MasterConfig)
    return ctx.shared(Reuse) if is_on and not recorder_of(ctx) else None


def report_difference(subject: str) -> None:
    log.error(
        "A fresh render of %s differs from the one that would have been reused. "
        "Set render_reuse to False, and please report this",
        subject,
    )
