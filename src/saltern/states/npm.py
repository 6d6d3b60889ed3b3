"""The states of Node.js packages."""

import re
from typing import Any

from saltern.host.handover import hide_logins
from saltern.host.inputs import listed
from saltern.modules.npm import Project
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action, Discovery

_FROM_REGISTRY = r"((?:@[\w.-]+/)?\w[\w.-]*)(?:@([^:/]+))?"


@state("npm.installed")
def installed(
    ctx: Context,
    name: str,
    pkgs: Any = None,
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
    project, wanted = Project(dir, user, env), [name] if pkgs is None else listed(pkgs)

    def plan() -> Plan:
        before = _versions(project)
        lacking = [s for s in wanted if force_reinstall or not _is_met(project, s, before)]
        satisfied = f"Package(s) {_quoted(wanted)} satisfied"
        if not lacking:
            return Plan(comment=satisfied)
        changes = {"old": [], "new": list(map(hide_logins, lacking))}

        def install() -> Change:
            project.install(lacking, registry)
            if not force_reinstall and _versions(project) == before:
                return Change(satisfied)
            return Change(f"Package(s) {_quoted(lacking)} successfully installed", changes)

        return Plan([Discovery(Change(_forecast(lacking), changes), install)])

    return once_ready(plan, _forecast(wanted)) if wanted else Plan(comment="No packages to install")


@state("npm.removed")
def removed(ctx: Context, name: str, dir: str | None = None, user: str | None = None) -> Plan:
    """Keep a package out of the project `dir`, or out of the global ones.

    Example:
        left-pad:
          npm.removed: []
    """
    project, predicted = Project(dir, user), f"Package '{name}' is set to be removed"

    def plan() -> Plan:
        if name not in project.packages():
            return Plan(comment=f"Package '{name}' is not installed")
        done = Change(f"Package '{name}' was successfully removed", {name: "Removed"})
        return Plan([Action(Change(predicted), done, lambda: project.uninstall(name))])

    return once_ready(plan, predicted)


def _versions(project: Project) -> dict[str, str]:
    return {name: facts["version"] for name, facts in project.packages().items()}


def _is_met(project: Project, spec: str, versions: dict[str, str]) -> bool:
    parts = re.fullmatch(_FROM_REGISTRY, spec)
    if not parts or parts[1] not in versions:
        return False
    name, version = parts.groups()
    if version in (None, versions[name]):
        return True
    is_tag = bool(re.match(r"(?!v\d)[A-Za-z]", version))
    return not is_tag and name in project.packages([spec])  # npm knows what a range allows


def _forecast(specs: list[str]) -> str:
    return f"NPM package(s) {_quoted(specs)} are set to be installed"


def _quoted(specs: list[str]) -> str:
    return f"'{hide_logins(', '.join(specs))}'"
