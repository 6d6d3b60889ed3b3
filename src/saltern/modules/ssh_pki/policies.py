"""Signing policies, and the CA's side of remote signing."""

from collections.abc import Collection, Mapping
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import CommandError, NotPermittedError, SalternError
from saltern.logs import Log
from saltern.messages.peers import FREE_NAMES, asking_minion
from saltern.modules.ssh_pki.drafting import (
    CONTENT,
    SIGNER,
    Draft,
    draft_certificate,
    parse_request,
    principals_of,
    sign,
    signing_key,
    table_of,
)
from saltern.modules.ssh_pki.loading import public_line
from saltern.modules.x509.drafting import Request
from saltern.modules.x509.policies import check_asker
from saltern.registry import Context, execution

log = Log(__name__)

_TABLES = ("critical_options", "extensions")
_CHOICES = tuple(
    f"{role}_{name}" for role in ("allowed", "default") for name in (*_TABLES, "valid_principals")
)
_KNOWN = (*CONTENT, *SIGNER, *_CHOICES, "max_ttl", "minions")


def local_policy(ctx: Context, name: str) -> Request:
    """From pillar, or else from the config."""
    for source in (ctx.pillar, ctx.opts):
        policies = source.get("ssh_signing_policies")
        if written := isinstance(policies, Mapping) and policies.get(name):
            return parse_request(written, _KNOWN, f"The signing policy '{name}'")
    raise CommandError(f"{ctx.config.id} has no SSH signing policy '{name:.100}'")


def apply_policy(policy: Request, request: Request) -> Request:
    """What a policy sets wins. What it does not allow is left out, or cut down."""
    merged = request | policy
    for name in _TABLES:
        allowed = as_list(policy.get(f"allowed_{name}", "*"))
        asked = {k: v for k, v in table_of(request, name).items() if "*" in allowed or k in allowed}
        merged[name] = {**table_of(policy, f"default_{name}"), **asked, **table_of(policy, name)}
    limit = policy.get("max_ttl", policy.get("ttl"))
    merged |= {"ttl": request.get("ttl", policy.get("ttl", limit)), "max_ttl": limit}
    names, default = principals_of(request), policy.get("default_valid_principals")
    wants_all = not names and request.get("all_principals")
    if (listed := _allowed_principals(policy)) is not None:
        kept = listed if wants_all else [name for name in names if name in listed]
        # Without this, a request that is left with no name would be valid for every name.
        merged["all_principals"] = False
        merged["valid_principals"] = kept or (listed if default is None else default)
    elif not names and not wants_all:
        merged["valid_principals"] = default
    return merged


def _allowed_principals(policy: Request) -> list[Any] | None:
    listed = policy.get("allowed_valid_principals", policy.get("valid_principals"))
    return None if listed is None else [str(name) for name in as_list(listed)]


def read_remote_request(written: Any) -> Request:
    request = parse_request(written, (*CONTENT, "public_key"), "A remote request")
    if not isinstance(key := request.get("public_key", b""), bytes):  # bytes are never a path
        request["public_key"] = str(key).encode(errors="replace")
    return request


def requested_names(written: Any) -> set[str]:
    """The principals that a minion asks for, in the form in which a master judges names."""
    return {f"DNS:{name}" for name in principals_of(read_remote_request(written))}


@execution("ssh_pki.sign_remote_certificate", effect="writes")
def sign_remote_certificate(
    ctx: Context, signing_policy: str, kwargs: Any = None, get_signing_policy_only: bool = False
) -> dict[str, Any]:
    """Sign another minion's request under a policy. Minions call this through `ca_server`.

    The answer has `data` (the certificate, or the policy's public part) and `errors`. In `kwargs`,
    `public_key` must be the key itself: nothing there is read as a path.

    Example: salt-call publish.publish ca ssh_pki.sign_remote_certificate '[hosts, {}, True]'
    """
    asker = asking_minion(ctx.job.user)
    try:
        policy = local_policy(ctx, signing_policy)
        check_asker(ctx, policy.pop("minions", "*"), asker, signing_policy)
        if get_signing_policy_only:
            public = {"signing_public_key": public_line(signing_key(policy).public_key())}
            return {
                "data": {k: policy[k] for k in policy if k not in SIGNER} | public,
                "errors": [],
            }
        request = apply_policy(policy, read_remote_request(kwargs or {}))
        draft = draft_certificate(request)
        if asker and _allowed_principals(policy) is None:
            _check_principals(policy, draft, asker, ctx.job.metadata.get(FREE_NAMES, ()))
        return {"data": sign(draft, request), "errors": []}
    except SalternError as error:
        log.warning("Did not sign for %s: %s", asker or ctx.job.user, error)
        ctx.retcode = 1
        return {"data": None, "errors": [str(error)]}


def _check_principals(policy: Request, draft: Draft, asker: str, free: Collection[str]) -> None:
    """Under a policy that lists none, a minion must not pass for another, or for any user."""
    if policy.get("all_principals"):
        return
    remedy = "The signing policy can grant that in 'allowed_valid_principals' or 'all_principals'"
    if not draft.principals:
        raise NotPermittedError(f"{asker} may not have a certificate for all principals. {remedy}")
    granted = [str(name) for name in as_list(policy.get("default_valid_principals"))]
    for name in draft.principals:
        is_own = name.lower() == asker.lower() or f"DNS:{name}" in free
        if name not in granted and not (draft.kind == "host" and is_own):
            raise NotPermittedError(
                f"{asker} may not pass for the {draft.kind} {name:.200}. {remedy}"
            )
