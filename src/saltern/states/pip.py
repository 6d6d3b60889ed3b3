"""Python packages."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from saltern.engine.logins import conceal_logins
from saltern.errors import ArgumentError, StateError
from saltern.host.handover import hide_logins
from saltern.host.process import Finished
from saltern.modules.pip import functions, needs
from saltern.modules.pip.environment import Environment, normalize, require_success
from saltern.modules.pip.requests import OBSOLETE, Index, Installer, Manner, Wanted, split_list
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Action, Discovery


@state("pip.installed", unsupported=OBSOLETE)
def installed(
    ctx: Context,
    name: str,
    environment: Environment,
    index: Index,
    manner: Manner,
    pkgs: Any = None,
    requirements: Any = None,
    editable: Any = None,
    pip_bin: str | None = None,
) -> Plan:
    """Keep the package `name` installed, or those in `pkgs`, `requirements` or `editable`.

    A package is written as for pip: `django>=4,<5`, a URL or a path. `bin_env` is a virtual
    environment, a Python or a pip; by default it is the Python that runs Saltern. `requirements`
    may be a salt:// URL. `upgrade` keeps the newest version that fits.

    Example:
        app-packages:
          pip.installed:
            - pkgs: [gunicorn, 'django>=4,<5']
            - bin_env: /srv/venv
    """
    conceal_logins(ctx, name)
    if pkgs and not isinstance(pkgs, list):
        raise ArgumentError("pkgs argument must be formatted as a list")
    environment = replace(environment, bin_env=environment.bin_env or pip_bin)
    installer = Installer(ctx, environment, index, manner)
    if requirements or editable:
        wanted = Wanted((), split_list(requirements), split_list(editable))
        return once_ready(lambda: _plan_files(installer, wanted), _describe_files(wanted))
    if pkgs == []:
        return Plan(comment="No packages to install provided")
    packages = split_list(pkgs or [name])
    return once_ready(lambda: _plan_packages(installer, packages), _describe_packages(packages))


@state("pip.removed", unsupported=("use_vt",))
def removed(
    ctx: Context, name: str, environment: Environment, index: Index, requirements: Any = None
) -> Plan:
    """Remove the package `name` and, along with it, those in the file `requirements`.

    Example:
        nose:
          pip.removed:
            - bin_env: /srv/venv
    """
    predicted = f"Package {name} is set to be removed"

    def remove() -> None:
        wanted = Wanted([name], split_list(requirements))
        finished = require_success(
            Installer(ctx, environment, index).run(["uninstall", "--yes"], wanted)
        )
        # pip only warns of a package that belongs to the system.
        if normalize(name) in environment.installed():
            raise StateError(f"Could not remove package. {_words(finished)}")

    def plan() -> Plan:
        if normalize(name) not in environment.installed():
            return Plan(comment="Package is not installed.")
        done = Change("Package was successfully removed.", {name: "Removed"})
        return Plan([Action(Change(predicted), done, remove)])

    return once_ready(plan, f"{predicted}, if it is installed")


@state("pip.uptodate", unsupported=("use_vt",))
def uptodate(ctx: Context, name: str, environment: Environment) -> Plan:
    """Keep every package of an environment at its newest version.

    Example:
        tools:
          pip.uptodate:
            - bin_env: /opt/tools
    """
    predicted = "System update will be performed"

    def plan() -> Plan:
        behind = list(functions.list_upgrades(ctx, environment))
        if not behind:
            return Plan(comment="System is already up-to-date.")

        def upgrade() -> Change:
            return Change("Upgrade successful.", functions.upgrade_packages(environment, behind))

        return Plan([Discovery(Change(predicted), upgrade)])

    return once_ready(plan, predicted)


def _plan_packages(installer: Installer, packages: list[str]) -> Plan:
    manner = installer.manner
    before = installer.environment.installed(manner.target)
    unmet = needs.unmet_packages(installer, packages, before)
    met = [
        f"Python package {hide_logins(p)} was already installed" for p in packages if p not in unmet
    ]
    if not unmet:
        fresh = " and up-to-date" if manner.upgrade else ""
        return Plan(
            comment="\n".join([*met, f"All specified packages are already installed{fresh}"])
        )

    def install() -> Change:
        # Without --upgrade, pip leaves the old files of a target folder in place.
        finished = installer.install(Wanted(unmet), *(["--upgrade"] if manner.target else []))
        if finished.retcode:
            names = hide_logins(", ".join(unmet))
            raise StateError(f"Failed to install packages: {names}. Error: {_words(finished)}")
        changes = dict.fromkeys(_named_among(_newly_installed(finished), unmet), "Installed")
        return Change("\n".join([*met, "All packages were successfully installed"]), changes)

    return Plan([Discovery(Change(_describe_packages(unmet)), install)])


def _plan_files(installer: Installer, wanted: Wanted) -> Plan:
    steps: list[Step] = []
    if needs.has_unmet_requirements(installer, wanted.requirements):
        done = f"Successfully processed requirements file {_listed(wanted.requirements)}."
        steps.append(_process(installer, Wanted((), wanted.requirements), "requirements", done))
    if editable := needs.unmet_editables(installer, wanted.editable):
        done = f"Package successfully installed from VCS checkout {_listed(editable)}."
        steps.append(_process(installer, Wanted(editable=editable), "editable", done))
    return Plan(steps, "Requirements were already installed.")


def _process(installer: Installer, wanted: Wanted, change: str, done: str) -> Step:
    def install() -> Change:
        finished = installer.install(wanted)
        if finished.retcode:
            what = _listed([*wanted.requirements, *wanted.editable])
            raise StateError(f"Unable to install from {what}. Error: {_words(finished)}")
        return Change(done, {change: True}) if _newly_installed(finished) else Change()

    return Discovery(Change(_describe_files(wanted)), install)


def _newly_installed(finished: Finished) -> dict[str, str]:
    """The versions in pip's last line, "Successfully installed a-1.0 b-c-2.0"."""
    _, said, rest = finished.stdout.rpartition("Successfully installed ")
    pairs = (word.rpartition("-") for word in rest.partition("\n")[0].split() if said)
    return {normalize(name): version for name, _, version in pairs}


def _named_among(new: dict[str, str], packages: list[str]) -> list[str]:
    """As in Salt, dependencies go unreported; unless nothing else would be."""
    names = {normalize(r.name) for r in map(needs.parse_requirement, packages) if r} & new.keys()
    return [f"{name}=={version}" for name, version in new.items() if name in names or not names]


def _describe_packages(packages: list[str]) -> str:
    if len(packages) == 1:
        return f"Python package {hide_logins(packages[0])} is set to be installed"
    return hide_logins("\n".join(["Python package(s) set to be installed:", *packages]))


def _describe_files(wanted: Wanted) -> str:
    if wanted.requirements:
        return f"Requirements file '{_listed(wanted.requirements)}' will be processed."
    return f"Package will be installed in editable mode from {_listed(wanted.editable)}."


def _listed(sources: Sequence[str]) -> str:
    return hide_logins(", ".join(sources))


def _words(finished: Finished) -> str:
    return f"{finished.stdout.strip()}\n{finished.stderr.strip()}".strip()
