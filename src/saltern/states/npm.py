"""The states of Node.js packages."""

import re
from typing import Any

from saltern.host.logins import hide_logins
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.overrides import accepted
from saltern.registry.types import Names
from saltern.states._calls import ask, private_call, set_only
from saltern.states._readiness import once_ready

_FROM_REGISTRY = r"((?:@[\w.-]+/)?\w[\w.-]*)(?:@([^:/]+))?"


@state("npm.installed")
def installed(
    ctx: ReadContext,
    name: str,
    pkgs: Names | None = None,
    dir: str | None = None,
    user: str | None = None,
    force_reinstall: bool = False,
    registry: str | None = None,
    env: Any = None,
) -> Plan:
    """Keep a package, or the list `pkgs`, installed: in the project `dir`, or else globally.

    A name may end in `@` and a version or a range. A tag, a URL or a path goes to npm on each run,
    and counts as a change only if a version changes.

    Example:
        pm2@^5:
          npm.installed:
            - user: deploy
            - dir: /srv/app
    """
    project, wanted = set_only(dir=dir, runas=user, env=env), [name] if pkgs is None else list(pkgs)

    def plan() -> Plan:
        listing = _list_call(ctx, project)
        before = _versions(answer := ask(ctx, listing))
        lacking = [s for s in wanted if force_reinstall or not _is_met(ctx, project, s, before)]
        satisfied = f"Package(s) {_quoted(wanted)} satisfied"
        if not lacking:
            return Plan(comment=satisfied)
        changes = {"old": [], "new": list(map(hide_logins, lacking))}
        done = Change(f"Package(s) {_quoted(lacking)} successfully installed", changes)
        keywords = project | set_only(pkgs=lacking, registry=registry)
        step = Step(
            op=private_call(ctx, "npm.install", keywords, secret=["env"]),
            expect=listing.answering(answer),
            predicted=Change(_predict(lacking), changes),
            done=done if force_reinstall else _if_changed(listing, before, done),
        )
        return Plan([step], satisfied)

    return once_ready(plan, _predict(wanted)) if wanted else Plan(comment="No packages to install")


@state("npm.removed")
def removed(ctx: ReadContext, name: str, dir: str | None = None, user: str | None = None) -> Plan:
    """Keep a package out of the project `dir`, or out of the global ones.

    Example:
        left-pad:
          npm.removed: []
    """
    project, predicted = set_only(dir=dir, runas=user), f"Package '{name}' is set to be removed"

    def plan() -> Plan:
        listing = _list_call(ctx, project)
        if name not in (answer := ask(ctx, listing)):
            return Plan(comment=f"Package '{name}' is not installed")
        step = Step(
            op=Call.of("npm.uninstall", name, **project),
            expect=listing.answering(answer),
            predicted=Change(predicted),
            done=Change(f"Package '{name}' was successfully removed", {name: "Removed"}),
        )
        return Plan([step])

    return once_ready(plan, predicted)


@reporter
def _if_changed(
    ctx: ReadContext, returned: Any, listing: Call, before: dict[str, str], done: Change
) -> Change:
    if returned is False:
        return Change("npm.install returned False", result=False)
    return Change() if _versions(ask(ctx, listing)) == before else done


def _list_call(ctx: ReadContext, keywords: dict[str, Any]) -> Call:
    return private_call(ctx, "npm.list", keywords | accepted(ctx, "npm.list", depth=0), ["env"])


def _versions(packages: dict[str, Any]) -> dict[str, str]:
    return {name: str(facts.get("version", "")) for name, facts in packages.items()}


def _is_met(ctx: ReadContext, project: dict[str, Any], spec: str, versions: dict[str, str]) -> bool:
    parts = re.fullmatch(_FROM_REGISTRY, spec)
    if not parts or parts[1] not in versions:
        return False
    name, version = parts.groups()
    if version in (None, versions[name]):
        return True
    is_tag = bool(re.match(r"(?!v\d)[A-Za-z]", version))
    # npm knows what a range allows.
    return not is_tag and name in ask(ctx, _list_call(ctx, project | {"pkg": spec}))


def _predict(specs: list[str]) -> str:
    return f"NPM package(s) {_quoted(specs)} are set to be installed"


def _quoted(specs: list[str]) -> str:
    return f"'{hide_logins(', '.join(specs))}'"
