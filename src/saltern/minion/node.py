"""Where a minion's functions run: in a job's process, or in `salt-call`."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from saltern.compat.standalone import Standalone
from saltern.config import MinionConfig, load_minion
from saltern.daemon.results import redact_event
from saltern.errors import (
    ConfigError,
    IncompleteGrainsError,
    LinkError,
    PillarError,
    incomplete_grains,
)
from saltern.logs import Log
from saltern.messages.base import Request
from saltern.messages.codec import pack, unpack
from saltern.minion.connection import MinionConnection
from saltern.registry import Context
from saltern.registry.services import Files

if TYPE_CHECKING:
    from saltern.messages.link import RenderedPillar
    from saltern.minion.collected import Collected
    from saltern.registry.link_guard import LinkGuard

log = Log(__name__)

_RECHECK_TIMEOUT = 2.0


class GrainsFault(Struct):
    cause: str
    is_partial: bool  # the grains at hand are not the minion's last complete ones


class MinionNode(Standalone):
    config: MinionConfig

    def __init__(
        self, config: MinionConfig, connection: MinionConnection, grains: bytes | None = None
    ) -> None:
        super().__init__(config)
        self.uses_cached_pillar = grains is not None  # jobs do; salt-call renders its own
        self.has_link = grains is not None  # a daemon's job has, even with `file_client: local`
        self.allow_stale_pillar = False
        self.precedes_link = False  # the minion links only once this job has ended
        self.pillar_from_order: RenderedPillar | None = None  # valid until the first request
        self.grains_fault: GrainsFault | None = None
        self.collecting_since = 0.0
        self._may_recheck_grains = grains is not None
        self._connection, self._grains = connection, grains
        self._expected: tuple[str, Files] | None = None  # with the revision that was asked for
        self._latest: RenderedPillar | None = None

    def grains(self, ctx: Context, refresh: bool = False) -> dict[str, Any]:
        """With a fault they are the last complete ones, or else what could be collected."""
        if refresh:
            self._refresh_grains(ctx, self.config.grains_timeout)
            self._require_complete_grains()
        packed = self._grains or self._collect_for_call(ctx)
        fault = self.grains_fault
        if fault and fault.is_partial and ctx.job.function.startswith("grains."):
            raise IncompleteGrainsError(fault.cause)
        grains: dict[str, Any] = unpack(packed)
        return grains

    def collect_grains(self, ctx: Context, limit: float, isolate: bool) -> "Collected":
        from saltern.minion.collecting import collect_host_grains

        return collect_host_grains(ctx, self.config, limit, isolate)

    def _collect_for_call(self, ctx: Context) -> bytes:
        collected = self.collect_grains(ctx, self.config.grains_timeout, isolate=False)
        for warning in collected.warnings:
            log.error("%s", warning)
        if not collected.fault:
            self.grains_fault = None
            return collected.grains
        from saltern.grains.last import read_last_grains

        log.error("%s", incomplete_grains(collected.fault))
        self.grains_fault = GrainsFault(collected.fault, is_partial=True)
        return read_last_grains(self.config).grains or self._partial_grains(collected)

    def _refresh_grains(self, ctx: Context, limit: float, reports_fault: bool = True) -> None:
        from saltern.grains.last import LastGrains, save_last_grains
        from saltern.link.pacing import clock
        from saltern.messages.local import GrainsFailed, SetGrains

        self._may_recheck_grains = False
        began = self.collecting_since = clock()
        warnings = self._reread_config_grains()
        collected = self.collect_grains(ctx, limit, isolate=True)
        warnings += collected.warnings
        if not collected.fault:
            self._grains, self.grains_fault = collected.grains, None
            save_last_grains(
                self.config, LastGrains(self.config.id, self._grains, collected.givers)
            )
            report: Request = SetGrains(self._grains, warnings, began)
        elif reports_fault:
            self.grains_fault = GrainsFault(collected.fault, is_partial=False)
            partial = b"" if self._grains else self._partial_grains(collected)
            report = GrainsFailed(collected.fault, partial, began)
        else:
            return
        try:
            self.ask(report)
        except LinkError:  # with no daemon there is nobody to tell
            for warning in warnings:
                log.error("%s", warning)

    def _partial_grains(self, collected: "Collected") -> bytes:
        from saltern.minion.collecting import collect_core_grains

        return collected.grains or collect_core_grains(self.config)

    def _reread_config_grains(self) -> list[str]:
        if self.config.conf_file.endswith("/minion"):
            try:
                self.config.grains = load_minion(os.path.dirname(self.config.conf_file)).grains
            except ConfigError as error:
                return [f"The config's grains are as they were at the minion's start: {error}"]
        return []

    def _require_complete_grains(self) -> None:
        if self.grains_fault:
            raise IncompleteGrainsError(self.grains_fault.cause)

    def _check_grains_for_pillar(self, ctx: Context) -> None:
        """The fault may have been mended just now, before the minion's next attempt."""
        if self.grains_fault and self._may_recheck_grains:
            limit = min(_RECHECK_TIMEOUT, self.config.grains_timeout)
            self._refresh_grains(ctx, limit, reports_fault=False)
            if not self.grains_fault:
                ctx.grains = self.grains(ctx)
        if "grains" not in vars(ctx):
            ctx.grains = self.grains(ctx)
        self._require_complete_grains()

    def pillar(self, ctx: Context) -> dict[str, Any]:
        if self.config.is_masterless or not self.uses_cached_pillar:
            return self.fresh_pillar(ctx)
        if self.pillar_from_order:
            return self._open(self.pillar_from_order)
        from saltern.messages.local import CachedPillar

        try:
            return self._take_pillar(CachedPillar())
        except PillarError:
            self._require_complete_grains()
            raise

    def fresh_pillar(
        self, ctx: Context, pillarenv: str | None = None, override: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        config = self.config
        self._check_grains_for_pillar(ctx)
        if config.is_masterless:
            return super().fresh_pillar(ctx, pillarenv, override)
        from saltern.messages.link import FetchPillar

        is_usual = (
            not override
            and pillarenv in (None, config.pillarenv)
            and self.uses_cached_pillar
            and (not self.revision or self.revision == self._usual_revision)
        )
        request = FetchPillar(
            pack(ctx.grains), config.saltenv, pillarenv or config.pillarenv, override, is_usual
        )
        request.revision = self.revision
        try:
            return self._take_pillar(request)
        except PillarError as error:
            if not (self.allow_stale_pillar and is_usual):
                raise
            log.warning("Going on with the last good pillar: %s", error)
            pillar = self.pillar(ctx)
            self._read_pin()
            return pillar

    def _read_pin(self) -> None:
        """The one that came with stale pillar may be from before a rollout began."""
        from saltern.messages.pins import Pin, ReadPin

        with suppress(LinkError):  # then there are no files either, or the master has no rollouts
            self.pin = self._send(ReadPin(), Pin | None)()

    def check_sources(self, ctx: Context, found: dict[str, bool]) -> None:
        from saltern.pillar.local_sources import check_local_sources

        check_local_sources(self.config, found)

    def labels(self, ctx: Context) -> dict[str, str]:
        return {} if self.config.is_masterless else self._rendered(ctx).labels

    def tops(self, ctx: Context) -> dict[str, list[str]]:
        return super().tops(ctx) if self.config.is_masterless else self._rendered(ctx).tops

    def expect_files(self) -> None:
        if not self.config.is_masterless:
            self._expected = (self.revision, self.files())

    def files(self) -> Files:
        if self.config.is_masterless:
            return super().files()
        from saltern.tree.mirror import Mirror

        expected, self._expected = self._expected, None
        if expected and expected[0] == self.revision:
            return expected[1]
        return Mirror(self._mirror_folder(), self._send, self.revision)

    def keep_revision(self, seconds: float) -> str:
        from saltern.messages.pins import KeepRevision

        return "" if self.config.is_masterless else str(self.ask(KeepRevision(seconds)))

    @property
    def _usual_revision(self) -> str:
        return self.pin.revision if self.pin else ""

    def guard_link(self, ctx: Context) -> "LinkGuard | None":
        config = self.config
        is_wanted = config.network_revert_timeout and config.master_type != "disable"
        if self.has_link and is_wanted and not self.link_guard:
            from saltern.minion.link_guard.guard import JobGuard

            self.link_guard = JobGuard(config, ctx.job.jid)
        return self.link_guard

    def ask(self, request: Request) -> Any:
        return self._send(redact_event(request, self.secrets))()

    def _send(self, request: Request, kind: Any = Any) -> Callable[[], Any]:
        if self.precedes_link:
            from saltern.messages.local import GrainsFailed, SetGrains

            if not isinstance(request, SetGrains | GrainsFailed):
                raise LinkError("The minion has not linked yet; it collects grains again then")
        self.pillar_from_order = None
        return self._connection.start(request, kind)

    def _mirror_folder(self) -> str:
        return os.path.join(self.config.cachedir, "tree")

    def _rendered(self, ctx: Context) -> "RenderedPillar":
        if self._latest is None:
            self.pillar(ctx)
        assert self._latest
        return self._latest

    def _take_pillar(self, request: Request) -> dict[str, Any]:
        from saltern.messages.link import RenderedPillar

        try:
            rendered = self._send(request, RenderedPillar)()
        except LinkError as error:
            raise PillarError([f"Pillar could not be fetched. {error}"]) from None
        return self._open(rendered)

    def _open(self, rendered: "RenderedPillar") -> dict[str, Any]:
        self._latest, self.pin = rendered, rendered.pin
        data: dict[str, Any] = unpack(rendered.data)
        if rendered.plain_secrets is None:
            self.secrets.add_named(data)
        self.secrets.add(rendered.plain_secrets or ())
        self.secrets.add_decrypted(set(rendered.secrets).difference(rendered.plain_secrets or ()))
        return data
