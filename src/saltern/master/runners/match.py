"""Testing a minion against a target, for those who cannot see its grains and pillar."""

from typing import Any

from saltern.client.master import MasterClient
from saltern.master.fleet.vouching import admits
from saltern.master.workers.node import master_config, open_store
from saltern.messages.codec import unpack_value
from saltern.registry import Context, runner
from saltern.store.keys import KeyStore
from saltern.store.minions import OWN_LINK
from saltern.targeting.expression import parse_target
from saltern.targeting.terms import Facts


@runner("match.compound_matches", effect="reads")
def compound_matches(ctx: Context, expr: str, minion_id: str) -> dict[str, Any]:
    """Give the minion's id as `res` if a compound target matches it, and otherwise False.

    Pillar is matched by exact value only. A CA calls this through `peer_run` when a signing
    policy's `minions` tests grains, pillar or labels. It fails if the minion matches only by
    grains that it has changed itself, until `pillar.approve`.

    Example: salt-run match.compound_matches 'A@role:web' web01
    """
    matched = MasterClient(ctx.config).resolve(expr, "compound_pillar_exact").matched
    is_admitted = minion_id in matched and _is_vouched_for(ctx, expr, minion_id)
    return {"res": minion_id if is_admitted else False}


def _is_vouched_for(ctx: Context, expr: str, minion: str) -> bool:
    config, store = master_config(ctx), ctx.shared(open_store)
    rule = parse_target(expr, "compound_pillar_exact", config.nodegroups)
    if "grains" not in rule.uses or not (member := store.minions.member(OWN_LINK, minion)):
        return True  # behind a syndic, only its site knows what was approved
    keys = [key for key in KeyStore.of(config).by_id(minion) if key.standing != "denied"]
    pillar = unpack_value(store.minions.fact(minion, "pillar") or b"") or {}
    grains = unpack_value(member.grains) | {"id": minion}
    facts = Facts(minion, grains, pillar, keys[0].labels if keys else {})
    try:
        return admits(rule, facts, store.minions, config)
    finally:
        store.db.commit()  # a refusal is kept for `pillar.approve`
