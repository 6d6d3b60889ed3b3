"""Giving a minion a new identity."""

import os

from saltern.config import MinionConfig
from saltern.errors import CommandError
from saltern.host.files import remove_path
from saltern.link.keys import own_key
from saltern.registry import Context, execution

# Its own keys and the pinned ones of its masters, each also as Salt kept them.
_FILES = ("minion.pem", "minion.pub", "minion_master.pub", "minion_master.curve", "minion.curve")


@execution("saltutil.regen_keys", effect="writes")
def regen_keys(ctx: Context) -> None:
    """Make a new key, which a running minion uses once it restarts, and unpin the master's.

    The master denies the new key until the old one is deleted.

    Example: salt web1 saltutil.regen_keys
    """
    if not isinstance(ctx.config, MinionConfig):
        raise CommandError("saltutil.regen_keys is for minions")
    for name in _FILES:
        remove_path(os.path.join(ctx.config.pki_dir, name))
    own_key(ctx.config.pki_dir, "minion")
