"""Leaving the fleet."""

from saltern.messages.keys import RevokeKey
from saltern.registry import Context, execution


@execution(
    "saltutil.revoke_auth", effect="writes", on="minion", unsupported=["preserve_minion_cache"]
)
def revoke_auth(ctx: Context) -> bool:
    """Have the master delete this minion's key, if it sets `allow_minion_key_revoke`.

    A minion that keeps running offers its key again.

    Example: salt-call saltutil.revoke_auth
    """
    ctx.node.ask(RevokeKey())
    return True
