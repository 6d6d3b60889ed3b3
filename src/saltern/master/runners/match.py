"""Testing a minion against a target, for those who cannot see its grains and pillar."""

from typing import Any

from saltern.client.master import MasterClient
from saltern.registry import Context, runner


@runner("match.compound_matches", effect="reads")
def compound_matches(ctx: Context, expr: str, minion_id: str) -> dict[str, Any]:
    """Give the minion's id as `res` if a compound target matches it, and otherwise False.

    Pillar is matched by exact value only. A CA calls this through `peer_run` when a signing
    policy's `minions` tests grains, pillar or labels.

    Example: salt-run match.compound_matches 'A@role:web' web01
    """
    matched = MasterClient(ctx.config).resolve(expr, "compound_pillar_exact").matched
    return {"res": minion_id if minion_id in matched else False}
