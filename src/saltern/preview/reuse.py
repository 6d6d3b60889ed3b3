"""Verdicts of earlier previews and of other hosts, with the inputs that they hold for."""

import os
from collections import defaultdict, deque
from contextlib import suppress

from msgspec import Struct

from saltern import __version__
from saltern.errors import LinkError
from saltern.host import release
from saltern.messages.codec import pack, unpack
from saltern.preview.comparing import Verdict
from saltern.registry import Context
from saltern.render.diskcache import DiskCache
from saltern.render.inputs.record import Inputs

_PEERS = 4  # how many other hosts' records are tried


class Record(Struct, frozen=True):
    old: Inputs
    new: Inputs
    verdict: Verdict
    is_same_top: bool  # and it compiles today, so `old` can speak for the proposed tree too
    secrets: bytes  # the digest of those that the verdict hides

    def verdict_for(self, old: Context, new: Context, secrets: bytes) -> Verdict | None:
        if not self.old.hold_for(old):
            return None
        if self.is_same_top and self.old.hold_for(new):
            return Verdict("unchanged")  # the change reaches nothing that the host uses
        return self.verdict if secrets == self.secrets and self.new.hold_for(new) else None


class Records:
    """`situation` names all that a verdict depends on besides the recorded inputs."""

    def __init__(self, cachedir: str) -> None:
        self._disk = DiskCache(os.path.join(cachedir, "previews"))
        self._recent: dict[str, deque[Record]] = defaultdict(lambda: deque(maxlen=_PEERS))
        # The files' times tell apart two builds that carry the same version.
        times = sorted(release.modification_times(__package__, os.path.dirname(__file__)))
        self._version = f"{__version__} {times}"

    def candidates(self, host: str, situation: str) -> list[Record]:
        own = []
        with suppress(LinkError):
            own = [unpack(self._disk.get(self._key(host, situation)) or b"", Record)]
        return [*own, *self._recent[situation]]

    def keep(self, host: str, situation: str, record: Record) -> None:
        key, packed = self._key(host, situation), pack(record)
        if self._disk.get(key) != packed:
            self._disk.put(key, packed)
        if record not in self._recent[situation]:
            self._recent[situation].appendleft(record)

    def _key(self, host: str, situation: str) -> str:
        return f"{self._version}\n{host}\n{situation}"
