"""What a proposed tree would change on each host."""

import base64
from contextlib import closing
from typing import Any

from msgspec import ValidationError, convert

from saltern.client.jobs import job_for
from saltern.client.master import MasterClient
from saltern.errors import ArgumentError
from saltern.master.runners._summaries import minions
from saltern.master.workers.node import master_config, open_store
from saltern.master.workers.preview_pool import PreviewPool
from saltern.messages.codec import pack, unpack_value
from saltern.messages.hierarchy import Member
from saltern.messages.link import SETTINGS
from saltern.messages.operator import ListPresence
from saltern.modules.saltutil.publishing import Pace, publish
from saltern.preview.comparing import Verdict, with_modules
from saltern.preview.offsite import Host, host_config
from saltern.preview.proposal import Proposal, find_proposal, proposed_states
from saltern.preview.report import report
from saltern.preview.trees import edits_between, synced_files
from saltern.registry import Context, runner
from saltern.tree.sources import StateTree

_BEHIND_A_SYNDIC = "It is behind a syndic, whose master holds its tree and its pillar"


@runner("fleet.diff", effect="writes", outputter="preview")
def diff(
    ctx: Context,
    tgt: Any = "*",
    tgt_type: str = "glob",
    *,
    states: Any = None,
    pillar: Any = None,
    saltenv: str = "base",
    live: bool = False,
) -> dict[str, Any]:
    """Compile each host's highstate with today's trees and with proposed ones, and compare.

    No host is contacted. The result has `changed` (hosts grouped by their change), `unchanged`,
    `failed` and `uncertain`. The exit status is 1 if any host fails.

    states, pillar: a folder or a git ref, in place of the first root or the git remotes.
    live: have the uncertain hosts compile for themselves. They then run the proposal's templates.

    Example: salt-run fleet.diff 'web*' states=/srv/review/salt --out=markdown
    """
    config = master_config(ctx)
    with closing(PreviewPool(config)) as pool:
        proposal = find_proposal(config, states, pillar, saltenv)
        hosts, verdicts, may_ask = [], {}, set()
        for member, known in _known(ctx, tgt, tgt_type):
            host = Host(member.id, **known)
            if member.path or not host.grains:
                reason = _BEHIND_A_SYNDIC if member.path else "It has reported no grains"
                verdicts[host.id] = Verdict("uncertain", reasons=[reason])
                may_ask |= set() if proposal.pillar else {host.id}
            elif host_config(config, host).is_masterless:
                verdicts[host.id] = Verdict("uncertain", reasons=["It reads a tree of its own"])
            else:
                hosts.append(host)
        for name, reply in pool.preview(proposal, hosts).items():
            verdicts[name] = reply.verdict
            # A proposed pillar could give a host any other's secrets, so it is never sent.
            if reply.verdict.kind == "uncertain" and reply.has_same_pillar:
                may_ask.add(name)
    if live and may_ask:
        verdicts |= _ask_hosts(ctx, proposal, sorted(may_ask), verdicts)
    result = report(verdicts)
    if assumed := sorted(host.id for host in hosts if not host.settings):
        result["default_settings"] = assumed
    ctx.retcode = int(bool(result["failed"]))
    return result


@runner("fleet.export", effect="reads", outputter="json")
def export(ctx: Context, tgt: Any = "*", tgt_type: str = "glob") -> dict[str, Any]:
    """Give each host's grains, settings and labels without their secrets, for `saltern diff`.

    Example: salt-run fleet.export --out-file=hosts.json
    """
    hosts = {member.id: known for member, known in _known(ctx, tgt, tgt_type)}
    ctx.secrets.add_named([known["grains"] for known in hosts.values()])
    return ctx.secrets.redact(hosts)


def _known(ctx: Context, tgt: Any, tgt_type: str) -> list[tuple[Member, dict[str, Any]]]:
    """Each targeted minion, with the fields of a `Host`."""
    if not (wanted := {member.id for member in minions(ctx, tgt, tgt_type)}):
        raise ArgumentError(f"No minion matches '{tgt}'")
    members = MasterClient(ctx.config).ask(ListPresence(with_grains=True), list[Member])
    settings = ctx.shared(open_store).minions.facts(SETTINGS)
    return [
        (
            member,
            {
                "grains": _mapping(member.grains),
                "settings": _mapping(settings.get(member.id, b"")),
                "labels": member.labels,
            },
        )
        for member in members
        if member.id in wanted and not member.syndic
    ]


def _mapping(packed: bytes) -> dict[Any, Any]:
    value = unpack_value(packed)
    return value if isinstance(value, dict) else {}


def _ask_hosts(
    ctx: Context, proposal: Proposal, names: list[str], known: dict[str, Verdict]
) -> dict[str, Verdict]:
    today = StateTree(ctx.config).open()
    proposed = proposed_states(ctx.config, proposal)
    edits = base64.b64encode(pack(edits_between(today, proposed, proposal.saltenv))).decode()
    modules = synced_files(today), synced_files(proposed)
    verdicts = {}
    for result in publish(ctx, job_for(names, "list", "state.preview", [edits], {}), Pace()):
        try:
            verdicts[result.minion] = with_modules(convert(result.shown(), Verdict), *modules)
        except ValidationError:
            reasons = [*known[result.minion].reasons, f"Asking it failed: {result.shown()}"]
            verdicts[result.minion] = Verdict("uncertain", reasons=reasons)
    return verdicts
