"""The outcome of a comparison as text, as JSON and as an exit status."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct, to_builtins

from saltern.logs import printable
from saltern.migration.compare.records import Outcome, Verdict
from saltern.migration.findings import Finding

SOME_BLOCKED, SOME_UNKNOWN = 1, 3
_NAMED_HOSTS = 6


class Ranked(Struct):
    finding: Finding
    hosts: list[str]
    frees: int  # once it and all those before it are solved


def exit_status(outcome: Outcome) -> int:
    statuses = {verdict.status for verdict in outcome.verdicts}
    return SOME_BLOCKED if "blocked" in statuses else SOME_UNKNOWN if "unknown" in statuses else 0


def rank(verdicts: list[Verdict]) -> list[Ranked]:
    """The blockers in the order that frees hosts soonest."""
    findings = {each.cause: each for verdict in verdicts[::-1] for each in verdict.blockers}
    hosts = _hosts_by(verdicts, lambda verdict: [each.cause for each in verdict.blockers])
    left = {verdict.host: {each.cause for each in verdict.blockers} for verdict in verdicts}
    judged = {verdict.host for verdict in verdicts if not verdict.not_judged}

    def worth(cause: str) -> tuple[int, float]:
        sizes = {host: len(left[host]) for host in hosts[cause]}
        freed = sum(size == 1 and host in judged for host, size in sizes.items())
        return freed, sum(1 / size for size in sizes.values())

    ranked = []
    while hosts:
        best = max(hosts, key=worth)
        freed, _ = worth(best)
        ranked.append(Ranked(findings[best], hosts.pop(best), freed))
        for host in ranked[-1].hosts:
            left[host].remove(best)
    return ranked


def as_json(outcome: Outcome) -> str:
    verdicts = outcome.verdicts
    hosts = {each.host: {"status": each.status, **to_builtins(each)} for each in verdicts}
    report = {
        "salt_version": outcome.salt_version,
        "ready": sum(verdict.status == "ready" for verdict in verdicts),
        "total": len(verdicts),
        "blockers": [
            {**to_builtins(each.finding), "frees": each.frees, "hosts": each.hosts}
            for each in rank(verdicts)
        ],
        "caveats": outcome.caveats,
        "hosts": hosts,
    }
    return json.dumps(report, indent=2)


def as_text(outcome: Outcome) -> str:
    return printable("\n".join(_lines(outcome)))


def _lines(outcome: Outcome) -> Iterator[str]:
    verdicts = outcome.verdicts
    states, files = sum(each.states for each in verdicts), sum(each.files for each in verdicts)
    compared = f"{_count(len(verdicts), 'host')}, {_count(states, 'state')}"
    yield f"Compared with Salt {outcome.salt_version}: {compared}, {_count(files, 'template')}."
    ready = [verdict for verdict in verdicts if verdict.status == "ready"]
    if sure := [verdict.host for verdict in ready if not verdict.caveats]:
        yield f"\nCan move: {_names(sure)}"
    if likely := [verdict.host for verdict in ready if verdict.caveats]:
        yield f"\nCan move, as far as this could check: {_names(likely)}"
    findings = {each.cause: each for verdict in verdicts[::-1] for each in verdict.blockers}
    groups = _hosts_by(verdicts, lambda verdict: ["\0".join(b.cause for b in verdict.blockers)])
    for causes, hosts in groups.items():
        if causes:
            yield f"\nBlocked: {_names(hosts)}"
            yield from (f"  {_describe(findings[cause])}" for cause in causes.split("\0"))
    for reason, hosts in _hosts_by(verdicts, lambda verdict: [verdict.not_judged]).items():
        if reason:
            yield f"\nNot judged: {_names(hosts)}\n  {reason}"
    caveats = _hosts_by(verdicts, lambda verdict: verdict.caveats)
    if caveats or outcome.caveats:
        yield "\nWhat this could not check"
        yield from (f"  {caveat}" for caveat in outcome.caveats)
        yield from (f"  {caveat} ({_names(hosts, 2)})" for caveat, hosts in caveats.items())
    yield from _summary(verdicts)


def _summary(verdicts: list[Verdict]) -> Iterator[str]:
    counts = Counter(verdict.status for verdict in verdicts)
    unknown = f" {counts['unknown']} could not be judged." if counts["unknown"] else ""
    yield f"\n{counts['ready']} of {len(verdicts)} hosts can move today.{unknown}"
    if ranked := rank(verdicts):
        yield "\nFrees  Blocks  Blocker (solved in this order)"
        yield from (f"{b.frees:5}  {len(b.hosts):6}  {b.finding.cause}" for b in ranked)


def _hosts_by(
    verdicts: list[Verdict], keys: Callable[[Verdict], Iterable[str]]
) -> dict[str, list[str]]:
    """The largest group comes first."""
    groups: dict[str, list[str]] = {}
    for verdict in verdicts:
        for key in keys(verdict):
            groups.setdefault(key, []).append(verdict.host)
    return dict(sorted(groups.items(), key=lambda group: (-len(group[1]), group[0])))


def _describe(finding: Finding) -> str:
    text = f"lacks the {finding.cause}" if finding.is_lack else finding.cause
    return f"{text.rstrip('.')}. {finding.detail}" if finding.detail else text


def _names(hosts: list[str], most: int = _NAMED_HOSTS) -> str:
    more = f" and {len(hosts) - most} more" if len(hosts) > most else ""
    return ", ".join(hosts[:most]) + more


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
