"""Signing policies, and the CA's side of remote signing."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError, NotPermittedError, SalternError
from saltern.logs import Log
from saltern.messages.peers import FREE_NAMES, asking_minion
from saltern.modules.x509.drafting import (
    ARGUMENTS,
    CONTENT,
    Draft,
    Request,
    draft_certificate,
    parse_request,
    sign,
)
from saltern.modules.x509.loading import load_certificate
from saltern.modules.x509.names import FIELDS
from saltern.modules.x509.subjects import names_in, read_remote_request, written_names
from saltern.registry import Context, execution
from saltern.targeting.expression import Facts, parse_target

log = Log(__name__)

_SETTING = "x509_signing_policies"


def local_policy(ctx: Context, name: str) -> Request:
    """From pillar, or else from the config."""
    for source in (ctx.pillar, ctx.opts):
        policies = source.get(_SETTING)
        if written := isinstance(policies, Mapping) and policies.get(name):
            parts = written if isinstance(written, list) else [written]
            if not all(isinstance(part, Mapping) for part in parts):
                raise ArgumentError(f"The signing policy '{name}' must be a mapping")
            merged = {key: value for part in parts for key, value in part.items()}
            return parse_request(
                merged, (*ARGUMENTS, "minions", "allowed_names"), f"The signing policy '{name}'"
            )
    raise CommandError(f"{ctx.config.id} has no signing policy '{name:.100}'")


def apply_policy(policy: Request, request: Request) -> Request:
    """Whatever the policy sets, the request cannot change, by that name or by another."""
    request = dict(request)
    if "days_valid" in policy:
        request.pop("not_after", None)
    ruled, asked = policy.get("subject"), request.get("subject")
    if policy.keys() & FIELDS.keys():
        request.pop("subject", None)
    elif isinstance(ruled, Mapping) and isinstance(asked, Mapping):
        return request | policy | {"subject": {**asked, **ruled}}
    elif isinstance(ruled, list) and isinstance(asked, list):
        return request | policy | {"subject": ruled + asked}
    return request | policy


@execution("x509.sign_remote_certificate", effect="writes")
def sign_remote_certificate(
    ctx: Context, signing_policy: str, kwargs: Any = None, get_signing_policy_only: bool = False
) -> dict[str, Any]:
    """Sign another minion's request under a policy. Minions call this through `ca_server`.

    The answer has `data` (the certificate in DER, or the policy's public part) and `errors`. In
    `kwargs`, `public_key` and `csr` must be PEM text or DER bytes: nothing there is read as a path.

    Example: salt-call publish.publish ca x509.sign_remote_certificate '[web, {}, True]'
    """
    asker = asking_minion(ctx.job.user)
    try:
        policy = local_policy(ctx, signing_policy)
        check_asker(ctx, policy.pop("minions", "*"), asker, signing_policy)
        if not policy.get("signing_cert"):
            raise CommandError(f"The signing policy '{signing_policy}' has no signing_cert")
        if get_signing_policy_only:
            return {"data": _public_part(policy), "errors": []}
        data = _sign_for(policy, kwargs or {}, asker, ctx.job.metadata.get(FREE_NAMES, ()))
    except SalternError as error:
        log.warning("Did not sign for %s: %s", asker or ctx.job.user, error)
        ctx.retcode = 1
        return {"data": None, "errors": [str(error)]}
    return {"data": data, "errors": []}


def check_asker(ctx: Context, minions: Any, asker: str | None, policy: str) -> None:
    if minions == "*":
        return
    if asker is None:
        raise NotPermittedError(f"The signing policy '{policy}' is for minions, and none asked")
    patterns = minions if isinstance(minions, list) else [minions] if minions else []
    if not any(_matches(ctx, str(pattern), asker) for pattern in patterns):
        raise NotPermittedError(f"{asker} is not permitted to use the signing policy '{policy}'")


def _matches(ctx: Context, pattern: str, minion: str) -> bool:
    if "@" not in pattern:
        return fnmatchcase(minion, pattern)
    target = parse_target(pattern, "compound", ctx.config.nodegroups)
    if not target.uses:
        return target.matches(Facts(minion, {}, {}, {}))
    from saltern.messages.peers import PeerRun

    return bool(ctx.node.ask(PeerRun("match.compound_matches", [pattern, minion]))["res"] == minion)


def _public_part(policy: Request) -> Request:
    certificate = load_certificate(policy["signing_cert"]).public_bytes(Encoding.PEM).decode()
    return {key: policy[key] for key in policy if key in CONTENT} | {"signing_cert": certificate}


def _sign_for(policy: Request, written: Any, asker: str | None, free: Collection[str]) -> bytes:
    request = apply_policy(policy, read_remote_request(written))
    draft = draft_certificate(request)
    values = [extension.value for extension in draft.extensions]
    may_sign = any(
        (isinstance(value, x509.BasicConstraints) and value.ca)
        or (isinstance(value, x509.KeyUsage) and value.key_cert_sign and "keyUsage" not in policy)
        for value in values
    )
    if may_sign and not policy.get("basicConstraints"):
        raise NotPermittedError("Only a policy's own basicConstraints can grant a CA certificate")
    if asker:
        _check_names(policy, draft, asker, free)
    return sign(draft, request).public_bytes(Encoding.DER)


def _check_names(policy: Request, draft: Draft, asker: str, free: Collection[str]) -> None:
    patterns = [str(each).replace("{id}", asker) for each in as_list(policy.get("allowed_names"))]
    chosen = names_in(draft.subject, draft.extensions) - written_names(policy, draft.parties)
    for name in sorted(chosen.difference(free)):
        value = name.partition(":")[2].lower()
        if value != asker.lower() and not any(_covers(each.lower(), value) for each in patterns):
            raise NotPermittedError(
                f"{asker} may not have the name {name:.200}, which could be another minion's. "
                "The signing policy can grant it in 'allowed_names'"
            )


def _covers(pattern: str, name: str) -> bool:
    """A wildcard stands for many names, so `?` or `[!d]*` in a pattern must not admit it."""
    is_wide_enough = "*" not in name or pattern in (name, "*") or pattern.startswith("*.")
    return is_wide_enough and fnmatchcase(name, pattern)
