"""In a worker: whether what a minion now claims would add a secret to its pillar."""

import hashlib
from typing import Any

from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.errors import SalternError
from saltern.master.fleet.grants import grains_of
from saltern.master.fleet.vouching import is_trusted
from saltern.master.revisions.pillar import pinned_pillar
from saltern.master.workers.messages import PillarReply, PillarTask
from saltern.master.workers.node import context_for_minion
from saltern.messages.approval import Claim
from saltern.messages.link import FetchPillar
from saltern.pillar.compiling import compile_pillar
from saltern.secrecy.known import Secrets
from saltern.secrecy.names import values_of

_ENVIRONMENTS = ("saltenv", "pillarenv")
_NAMES_SHOWN = 10
_VOLATILE = ["pid"]  # it differs for each `salt-call`, and is not worth storing

# Each secret, and whether it is in the pillar or was only read. Both count: a template can
# decrypt every role's secret and pick one, or read one and print it in another form.
SecretSet = set[tuple[str, bool]]


class NeedsRenderError(SalternError):
    """Only a render of the approved claim can tell."""


def claim_of(request: FetchPillar) -> Claim:
    return Claim(request.grains, request.saltenv or None, request.pillarenv or None)


def secrets_of(data: dict[str, Any], secrets: Secrets) -> SecretSet:
    if not secrets.values:
        return set()
    present = {*secrets.within(data), *secrets.values.intersection(values_of(data))}
    return {(each, True) for each in present} | {(each, False) for each in secrets.values}


def judge(
    config: MasterConfig,
    task: PillarTask,
    reply: PillarReply,
    used: set[Any] | None,
    secrets: SecretSet,
    may_render: bool = True,
) -> PillarReply:
    """Give `reply`, or a refusal. `used` names the grains that the render read; None is all.

    The approved claim is rendered too only if nothing cheaper shows that no secret is new.
    """
    reply.secrets_digest = hashlib.blake2b(ascii(sorted(secrets)).encode(), digest_size=16).digest()
    if not task.baseline:
        return reply
    approved, claim = task.baseline.claim, claim_of(task.request)
    changed = differences(approved, claim)
    read = [name for name in changed if used is None or name in used]
    causes = _untrusted_changes(config, approved, claim, read)
    may_gain = causes and secrets and reply.secrets_digest != task.baseline.secrets_digest
    if may_gain and not may_render:
        raise NeedsRenderError
    if may_gain and not secrets <= _approved_secrets(config, task, approved, claim):
        problem = (
            f"This minion's changed {' and '.join(causes)} would add a secret to its pillar. To "
            f"approve that, run on its master ({config.id}): salt-run pillar.approve {task.minion}"
        )
        return PillarReply(problems=[problem], unapproved=causes)
    reply.has_new_claim = bool(lasting(changed)) or claim.environment != approved.environment
    return reply


def differences(approved: Claim, claim: Claim) -> list[Any]:
    """The names of the grains that differ."""
    if approved.grains == claim.grains:
        return []
    old, new = grains_of(approved), grains_of(claim)
    return [
        name
        for name in old | new
        # To `==`, 1 is True.
        if name != "id" and (name in old, repr(old.get(name))) != (name in new, repr(new.get(name)))
    ]


def lasting(names: list[Any]) -> list[Any]:
    return [name for name in names if name not in _VOLATILE]


def _untrusted_changes(
    config: MasterConfig, approved: Claim, claim: Claim, names: list[Any]
) -> list[str]:
    causes = [f"grain '{name!s:.100}'" for name in names if not is_trusted(config, name)]
    for name, old, new in zip(_ENVIRONMENTS, approved.environment, claim.environment, strict=True):
        if old != new and not is_trusted(config, name):
            causes.insert(0, f"{name} '{new:.100}'" if new else f"{name} (now unset)")
    return causes[:_NAMES_SHOWN]


def _approved_secrets(
    config: MasterConfig, task: PillarTask, approved: Claim, claim: Claim
) -> SecretSet:
    """What the tree gives now for the approved claim, with the trusted parts of the new one."""
    grains = {k: v for k, v in grains_of(approved).items() if not is_trusted(config, k)}
    grains |= {k: v for k, v in grains_of(claim).items() if is_trusted(config, k)}
    saltenv, pillarenv = (
        getattr(claim if is_trusted(config, name) else approved, name) for name in _ENVIRONMENTS
    )
    ctx = context_for_minion(replace(config, saltenv=saltenv), task.minion, grains)
    try:
        pinned = pinned_pillar(config, task.revision)
        pillar = compile_pillar(
            ctx, pillarenv, task.request.override, task.labels, trusts_override=False, pinned=pinned
        )
    except SalternError:
        return set()  # nothing shows that the minion may have any
    return secrets_of(pillar.data, ctx.secrets)
