"""Where a minion's functions run: in a job's process, or in `salt-call`."""

import contextlib
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from saltern.compat.standalone import Standalone
from saltern.config import MinionConfig, load_minion
from saltern.errors import LinkError, PillarError
from saltern.logs import Log
from saltern.messages.base import Request
from saltern.messages.codec import pack, unpack
from saltern.minion.connection import MinionConnection
from saltern.registry import Context
from saltern.registry.services import Files

if TYPE_CHECKING:
    from saltern.messages.link import RenderedPillar

log = Log(__name__)


class MinionNode(Standalone):
    config: MinionConfig

    def __init__(
        self, config: MinionConfig, connection: MinionConnection, grains: bytes | None = None
    ) -> None:
        super().__init__(config)
        self.uses_cached_pillar = grains is not None  # jobs do; salt-call renders its own
        self.allow_stale_pillar = False
        self.precedes_link = False  # the minion links only once this job has ended
        self.pillar_from_order: RenderedPillar | None = None  # valid until the first request
        self._connection, self._grains = connection, grains
        self._expected: Files | None = None
        self._latest: RenderedPillar | None = None

    def grains(self, ctx: Context, refresh: bool = False) -> dict[str, Any]:
        if not refresh:
            return unpack(self._grains) if self._grains else super().grains(ctx)
        from saltern.messages.local import SetGrains

        if self.config.conf_file.endswith("/minion"):  # its `grains:` may have been edited
            self.config.grains = load_minion(os.path.dirname(self.config.conf_file)).grains
        grains = super().grains(ctx)
        self._grains = pack(grains)
        with contextlib.suppress(LinkError):  # salt-call may run with no daemon
            self.ask(SetGrains(self._grains))
        return grains

    def pillar(self, ctx: Context) -> dict[str, Any]:
        if self.config.is_masterless or not self.uses_cached_pillar:
            return self.fresh_pillar(ctx)
        if self.pillar_from_order:
            return self._open(self.pillar_from_order)
        from saltern.messages.local import CachedPillar

        return self._take_pillar(CachedPillar())

    def fresh_pillar(
        self, ctx: Context, pillarenv: str | None = None, override: dict[str, Any] | None = None
    ) -> dict[str, Any]:
        config = self.config
        if config.is_masterless:
            return super().fresh_pillar(ctx, pillarenv, override)
        from saltern.messages.link import FetchPillar

        is_usual = (
            not override and pillarenv in (None, config.pillarenv) and self.uses_cached_pillar
        )
        request = FetchPillar(
            pack(ctx.grains), config.saltenv, pillarenv or config.pillarenv, override, is_usual
        )
        try:
            return self._take_pillar(request)
        except PillarError as error:
            if not (self.allow_stale_pillar and is_usual):
                raise
            log.warning("Going on with the last good pillar: %s", error)
            return self.pillar(ctx)

    def labels(self, ctx: Context) -> dict[str, str]:
        return {} if self.config.is_masterless else self._rendered(ctx).labels

    def tops(self, ctx: Context) -> dict[str, list[str]]:
        return super().tops(ctx) if self.config.is_masterless else self._rendered(ctx).tops

    def expect_files(self) -> None:
        if not self.config.is_masterless:
            self._expected = self.files()

    def files(self) -> Files:
        if self.config.is_masterless:
            return super().files()
        from saltern.tree.mirror import Mirror

        expected, self._expected = self._expected, None
        return expected or Mirror(self._mirror_folder(), self._send)

    def ask(self, request: Request) -> Any:
        return self._send(request)()

    def _send(self, request: Request, kind: Any = Any) -> Callable[[], Any]:
        if self.precedes_link:
            from saltern.messages.local import SetGrains

            if not isinstance(request, SetGrains):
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
        self._latest = rendered
        self.keep_secret(rendered.secrets)
        data: dict[str, Any] = unpack(rendered.data)
        return data
