"""A minion's own key."""

import os

from saltern.errors import CommandError
from saltern.link.keys import find_own_key, fingerprint
from saltern.registry import Context, execution


@execution("key.finger", effect="reads")
def finger(ctx: Context, hash_type: str | None = None) -> str:
    """Give the fingerprint of this minion's key, to compare with `salt-key -f` before accepting it.

    It is always SHA-256, as on the master, whatever `hash_type` says.

    Example: salt-call --local key.finger
    """
    if not (keys := find_own_key(ctx.config.pki_dir, "minion")):
        raise CommandError(f"There is no key in {ctx.config.pki_dir} yet; start the minion once")
    return fingerprint(keys.public)


@execution("key.finger_master", effect="reads")
def finger_master(ctx: Context, hash_type: str | None = None) -> str:
    """Give the fingerprint of the master's key that this minion has pinned; one a line if several.

    Example: salt-call --local key.finger_master
    """
    from saltern.link.trust import Trust

    if not (keys := Trust(os.path.join(ctx.config.pki_dir, "minion_master.curve")).pinned()):
        raise CommandError(f"No master's key is pinned in {ctx.config.pki_dir}")
    return "\n".join(map(fingerprint, keys))
