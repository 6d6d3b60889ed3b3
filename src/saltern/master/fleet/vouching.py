"""Rules that admit a minion by its grains count only the grains that an operator stands behind.

Those are its first grains, and the changes that an operator made or approved. The approved claims
for pillar do not serve, since they follow each change that adds no secret to pillar.
"""

import contextlib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.cpu_limit import uninterrupted
from saltern.errors import NotPermittedError, StoreError
from saltern.master.fleet.grants import grains_of, load_approved, save_approved, use_grants
from saltern.messages.approval import Claim
from saltern.messages.codec import pack
from saltern.store.minions import MinionStore
from saltern.targeting.terms import Minion, Target


class _WithGrains:
    def __init__(self, minion: Minion, grains: Mapping[str, Any]) -> None:
        self._minion, self.grains = minion, grains

    def __getattr__(self, name: str) -> Any:
        return getattr(self._minion, name)


def admits(rule: Target, minion: Minion, facts: MinionStore, config: MasterConfig) -> bool:
    """Whether the rule matches. If it does only by the minion's own change, this raises."""
    if not rule.matches(minion):
        return False
    if "grains" not in rule.uses:
        return True
    with uninterrupted():
        approved = load_approved(facts, minion.id)
    if not approved.claims:  # these are its first grains
        return True
    claim = Claim(pack(minion.grains))
    use_grants(approved, claim)
    trusted = {name for name in minion.grains if is_trusted(config, name)} | {"id"}
    vouched = grains_of(approved.vouched_claim)
    grains = {name: value for name, value in vouched.items() if not is_trusted(config, name)}
    grains |= {name: minion.grains[name] for name in trusted}
    if rule.matches(_WithGrains(minion, grains)):
        return True
    if approved.awaited != claim.grains:
        approved.awaited = claim.grains
        with uninterrupted(), contextlib.suppress(StoreError):  # the next refusal does the same
            save_approved(facts, minion.id, approved)
    raise NotPermittedError(
        f"Only the changed grains of {minion.id} let it pass the rule {rule.text!r}. To approve "
        f"them, run on its master ({config.id}): salt-run pillar.approve {minion.id}"
    )


def is_trusted(config: MasterConfig, name: Any) -> bool:
    return any(fnmatchcase(str(name), pattern) for pattern in config.pillar_trusted_grains)
