"""Python packages. `use_vt` only changes how Salt logs output, so it is ignored."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from saltern.engine.logins import conceal_logins
from saltern.errors import ArgumentError, StateError
from saltern.host.logins import hide_logins
from saltern.modules.pip import needs
from saltern.modules.pip.environment import Environment, normalize, versions_after
from saltern.modules.pip.requests import (
    OBSOLETE,
    Index,
    Installer,
    InstallOptions,
    Wanted,
    split_list,
)
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._calls import ask, same_answer, set_only
from saltern.states._pip import (
    checked_output,
    install_call,
    listed_versions,
    normalized,
    pip_call,
)
from saltern.states._readiness import once_ready

_NOTHING_REQUIRED = "Requirements were already installed."


@state("pip.installed", unsupported=OBSOLETE)
def installed(
    ctx: ReadContext,
    name: str,
    environment: Environment,
    index: Index,
    options: InstallOptions,
    pkgs: Any = None,
    requirements: Any = None,
    editable: Any = None,
    pip_bin: str | None = None,
    use_vt: bool = False,
) -> Plan:
    """Keep the package `name` installed, or those in `pkgs`, `requirements` or `editable`.

    A package is written as for pip: `django>=4,<5`, a URL or a path. `bin_env` is a virtual
    environment, a Python or a pip; by default it is the Python that runs Saltern. `requirements`
    may be a salt:// URL. `upgrade` keeps the newest version that fits. `find_links`,
    `extra_index_url` and `trusted_host` add to pip's own configuration.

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
    installer = Installer(ctx, environment, index, options)
    if requirements or editable:
        wanted = Wanted((), split_list(requirements), split_list(editable))
        return once_ready(lambda: _plan_files(installer, wanted), _describe_files(wanted))
    if pkgs == []:
        return Plan(comment="No packages to install provided")
    packages = split_list(pkgs or [name])
    return once_ready(lambda: _plan_packages(installer, packages), _describe_packages(packages))


@state("pip.removed")
def removed(
    ctx: ReadContext,
    name: str,
    environment: Environment,
    index: Index,
    requirements: Any = None,
    use_vt: bool = False,
) -> Plan:
    """Remove the package `name` and, along with it, those in the file `requirements`.

    Example:
        nose:
          pip.removed:
            - bin_env: /srv/venv
    """
    predicted = f"Package {name} is set to be removed"

    def plan() -> Plan:
        listing = pip_call(ctx, "pip.list", environment)
        if normalize(name) not in normalized(before := ask(ctx, listing)):
            return Plan(comment="Package is not installed.")
        more = index.given() | set_only(pkgs=name, requirements=requirements)
        step = Step(
            op=pip_call(ctx, "pip.uninstall", environment, **more),
            expect=listing.answering(before),
            predicted=Change(predicted),
            done=_removed(name, listing),
        )
        return Plan([step])

    return once_ready(plan, f"{predicted}, if it is installed")


@reporter
def _removed(ctx: ReadContext, returned: Any, name: str, listing: Call) -> Change:
    output = checked_output(returned, "pip failed")
    # pip only warns of a package that belongs to the system.
    if normalize(name) in listed_versions(ctx, listing):
        raise StateError(f"Could not remove package. {output}")
    return Change("Package was successfully removed.", {name: "Removed"})


@state("pip.uptodate")
def uptodate(ctx: ReadContext, name: str, environment: Environment, use_vt: bool = False) -> Plan:
    """Keep every package of an environment at its newest version.

    Example:
        tools:
          pip.uptodate:
            - bin_env: /opt/tools
    """
    predicted = "System update will be performed"

    def plan() -> Plan:
        if not ask(ctx, pip_call(ctx, "pip.list_upgrades", environment)):
            return Plan(comment="System is already up-to-date.")
        step = Step(
            op=pip_call(ctx, "pip.upgrade", environment),
            expect=same_answer(ctx, pip_call(ctx, "pip.list", environment)),
            predicted=Change(predicted),
            done=_upgraded(),
        )
        return Plan([step])

    return once_ready(plan, predicted)


@reporter
def _upgraded(ctx: ReadContext, returned: dict[str, Any]) -> Change:
    checked_output(returned, "Upgrade failed")
    return Change("Upgrade successful.", returned.get("changes") or {})


def _plan_packages(installer: Installer, packages: list[str]) -> Plan:
    ctx, environment, options = installer.ctx, installer.environment, installer.options
    listing = pip_call(ctx, "pip.list", environment)
    before = environment.installed(options.target) if options.target else ask(ctx, listing)
    unmet = needs.unmet_packages(installer, packages, normalized(before))
    met = [
        f"Python package {hide_logins(p)} was already installed" for p in packages if p not in unmet
    ]
    if not unmet:
        fresh = " and up-to-date" if options.upgrade else ""
        return Plan(
            comment="\n".join([*met, f"All specified packages are already installed{fresh}"])
        )
    done = _installed(
        names=[normalize(each.name) for each in map(needs.parse_requirement, unmet) if each],
        comment="\n".join([*met, "All packages were successfully installed"]),
        failure=f"Failed to install packages: {_listed(unmet)}. Error",
        before=None if options.target else _Before(listing, normalized(before)),
    )
    step = Step(
        # Without --upgrade, pip leaves the old files of a target folder in place.
        op=install_call(installer, Wanted(unmet), **set_only(upgrade=bool(options.target))),
        expect=None if options.target else listing.answering(before),
        predicted=Change(_describe_packages(unmet)),
        done=done,
    )
    return Plan([step])


class _Before(Struct, frozen=True):
    """For when pip is told to be quiet, or a user's `pip.install` does not pass its output on."""

    listing: Call
    versions: dict[str, str]

    def changed(self, ctx: ReadContext) -> dict[str, str]:
        now = listed_versions(ctx, self.listing)
        return {name: new for name, new in now.items() if new != self.versions.get(name)}


@reporter
def _installed(
    ctx: ReadContext,
    returned: Any,
    names: list[str],
    comment: str,
    failure: str,
    before: _Before | None,
) -> Change:
    new = versions_after("installed", checked_output(returned, failure))
    if before and not new:
        new = before.changed(ctx)
    # As in Salt, dependencies go unreported; unless nothing else would be.
    shown = [name for name in new if name in names] or list(new)
    return Change(comment, {f"{name}=={new[name]}": "Installed" for name in shown})


def _plan_files(installer: Installer, wanted: Wanted) -> Plan:
    ctx, work = installer.ctx, []
    if needs.has_unmet_requirements(installer, wanted.requirements):
        comment = f"Successfully processed requirements file {_listed(wanted.requirements)}."
        work.append((Wanted((), wanted.requirements), Change(comment, {"requirements": True})))
    if editable := needs.unmet_editables(installer, wanted.editable):
        comment = f"Package successfully installed from VCS checkout {_listed(editable)}."
        work.append((Wanted(editable=editable), Change(comment, {"editable": True})))
    if not work:
        return Plan(comment=_NOTHING_REQUIRED)
    listing = pip_call(ctx, "pip.list", installer.environment)
    answer = ask(ctx, listing)
    steps: list[Step] = []
    for part, done in work:
        failure = f"Unable to install from {_listed([*part.requirements, *part.editable])}. Error"
        step = Step(
            op=install_call(installer, part),
            expect=None if steps else listing.answering(answer),
            predicted=Change(_describe_files(part)),
            done=_processed(done, failure, _Before(listing, normalized(answer))),
        )
        steps.append(step)
    return Plan(steps, _NOTHING_REQUIRED)


@reporter
def _processed(
    ctx: ReadContext, returned: Any, done: Change, failure: str, before: _Before
) -> Change:
    output = checked_output(returned, failure)
    return done if versions_after("installed", output) or before.changed(ctx) else Change()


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
