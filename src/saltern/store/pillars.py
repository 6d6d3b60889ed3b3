"""Each minion's last good pillar, which the master keeps for targeting and `cache.pillar`.

It is stored redacted. A second copy, in which only decrypted values are masked, is encrypted.
"""

from saltern.store.minions import MinionStore
from saltern.store.sealing import Sealer

_REDACTED, _SEALED = "pillar", "sealed_pillar"


class PillarCache:
    def __init__(self, facts: MinionStore, sealer: Sealer) -> None:
        self._facts, self._sealer = facts, sealer

    def save(self, minion: str, redacted: bytes, with_secrets: bytes = b"") -> None:
        self._facts.set_fact(minion, _REDACTED, redacted)
        old = self._facts.fact(minion, _SEALED)
        if not with_secrets:
            self._facts.set_fact(minion, _SEALED, None)
        elif not old or self._sealer.readers_changed(old) or self._sealer.open(old) != with_secrets:
            self._facts.set_fact(minion, _SEALED, self._sealer.seal(with_secrets))

    def with_secrets(self, minion: str) -> bytes | None:
        """None if there is no pillar, or only one that was encrypted for other masters."""
        redacted = self._facts.fact(minion, _REDACTED)
        sealed = redacted and self._facts.fact(minion, _SEALED)
        return self._sealer.open(sealed) if sealed else redacted
