"""Opening a revision's sources of pillar, in a worker."""

from contextlib import closing

from saltern.config import MasterConfig
from saltern.errors import PillarError
from saltern.link.keys import own_key
from saltern.master.revisions.choosing import unknown_revision
from saltern.messages.codec import unpack
from saltern.pillar.pinned import PinnedPillar
from saltern.store.master import MasterStore
from saltern.store.sealing import Sealer
from saltern.tree.lru_cache import LruCache

_opened: LruCache[PinnedPillar] = LruCache(2)  # a rollout's old and new


def pinned_pillar(config: MasterConfig, revision: str) -> PinnedPillar | None:
    if not revision:
        return None
    return _opened.get(revision) or _opened.add(revision, _open(config, revision))


def _open(config: MasterConfig, revision: str) -> PinnedPillar:
    store = MasterStore.of(config)
    with closing(store.db):
        if (sealed := store.revisions.pillar(revision)) is None:
            raise PillarError([str(unknown_revision(revision))])
        packed = Sealer(own_key(config.pki_dir, "master"), store.minions).open(sealed)
    if packed is None:
        problem = f"The revision '{revision}' was encrypted before this master joined the cluster"
        raise PillarError([problem])
    pinned: PinnedPillar = unpack(packed, PinnedPillar)
    return pinned
