"""Python's virtual environments."""

from typing import Any

from msgspec.structs import replace

from saltern.host import paths
from saltern.modules.pip import needs
from saltern.modules.pip.environment import Environment, versions_after
from saltern.modules.pip.requests import (
    OBSOLETE,
    Index,
    Installer,
    InstallOptions,
    Wanted,
    split_list,
)
from saltern.modules.virtualenv import VenvOptions, ask_python
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import AbsolutePath, removable
from saltern.states._calls import ask, set_only
from saltern.states._pip import (
    checked_output,
    install_call,
    listed_versions,
    normalized,
    pip_call,
)
from saltern.states._readiness import once_ready

_EXISTS = "virtualenv exists"


class VenvPackages(ArgumentGroup, frozen=True, kw_only=True):
    requirements: Any = None
    pip_pkgs: Any = None
    pip_upgrade: bool = False
    pip_ignore_installed: bool = False
    pip_exists_action: str | None = None
    pip_no_cache_dir: bool = False
    pip_cache_dir: str | None = None
    pre_releases: bool = False
    no_deps: bool = False
    no_binary: Any = None

    def installer(self, ctx: ReadContext, environment: Environment, index: Index) -> Installer:
        index = replace(
            index,
            cache_dir=self.pip_cache_dir or index.cache_dir,
            no_cache_dir=self.pip_no_cache_dir or index.no_cache_dir,
        )
        options = InstallOptions(
            upgrade=self.pip_upgrade,
            ignore_installed=self.pip_ignore_installed,
            exists_action=self.pip_exists_action,
            pre_releases=self.pre_releases,
            no_deps=self.no_deps,
            no_binary=self.no_binary,
        )
        return Installer(ctx, environment, index, options)


@state(
    "virtualenv.managed",
    "virtualenv.manage",
    unsupported=(*OBSOLETE, "pip_download", "pip_download_cache"),
)
def managed(
    ctx: ReadContext,
    name: AbsolutePath,
    options: VenvOptions,
    packages: VenvPackages,
    index: Index,
    user: str | None = None,
    cwd: str | None = None,
    env_vars: Any = None,
    use_vt: bool = False,
) -> Plan:
    """Keep a virtual environment, with the packages in `pip_pkgs` and in the file `requirements`.

    It is made by `virtualenv` if that is installed, or else by the `venv` module of `python`;
    `venv_bin` chooses. `clear` empties it on every run. `use_vt` is ignored.

    Example:
        /srv/venv:
          virtualenv.managed:
            - requirements: salt://app/requirements.txt
            - user: deploy
    """
    name = removable(name) if options.clear else name
    environment = Environment(bin_env=name, user=user, cwd=cwd, env_vars=env_vars)
    installer = packages.installer(ctx, environment, index)
    wanted = Wanted(split_list(packages.pip_pkgs), split_list(packages.requirements))
    if not ctx.host.exists(paths.join(name, "bin", "python")):
        # `clear` is for an environment, never for whatever else is in a folder of that name.
        return _plan_new(name, replace(options, clear=False), installer, wanted)
    if options.clear:
        cleared = f"Virtualenv {name} is set to be cleared"
        return once_ready(lambda: _plan_new(name, options, installer, wanted), cleared)
    return once_ready(lambda: _plan_packages(installer, wanted), _predict_install(name))


def _plan_new(name: str, options: VenvOptions, installer: Installer, wanted: Wanted) -> Plan:
    ctx, user = installer.ctx, installer.environment.user
    verb, done = "created", Change("Created new virtualenv")
    if options.clear:
        versions = listed_versions(ctx, pip_call(ctx, "pip.list", installer.environment))
        old = {"cleared_packages": _pins(versions), "old": ask_python(name, "-V", user=user)}
        verb, done = "cleared", Change("Cleared existing virtualenv", old)
    creating = Step(
        op=Call.of("virtualenv.create", name, **options.given(), **set_only(user=user)),
        expect=ctx.host.inspect(paths.join(name, "bin", "python")),
        predicted=Change(f"Virtualenv {name} is set to be {verb}"),
        done=_created(name, user, done),
    )
    if not (wanted.packages or wanted.requirements):
        return Plan([creating])
    installing = Step(
        op=install_call(installer, wanted),
        predicted=Change(_predict_install(name)),
        done=_first_installed(),
    )
    return Plan([creating, installing])


def _plan_packages(installer: Installer, wanted: Wanted) -> Plan:
    if not (wanted.packages or wanted.requirements):
        return Plan(comment=_EXISTS)
    listing = pip_call(installer.ctx, "pip.list", installer.environment)
    before = normalized(answer := ask(installer.ctx, listing))
    unmet = needs.unmet_packages(installer, wanted.packages, before)
    if not (unmet or needs.has_unmet_requirements(installer, wanted.requirements)):
        return Plan(comment=_EXISTS)
    step = Step(
        op=install_call(installer, wanted),
        expect=listing.answering(answer),
        predicted=Change(_predict_install(installer.environment.bin_env)),
        done=_installed(listing, before),
    )
    return Plan([step], _EXISTS)


@reporter
def _created(ctx: ReadContext, returned: Any, name: str, user: str | None, done: Change) -> Change:
    checked_output(returned, "Failed to create virtualenv")
    return Change(done.comment, done.changes | {"new": ask_python(name, "-V", user=user)})


@reporter
def _first_installed(ctx: ReadContext, returned: Any) -> Change:
    """Nothing could be listed before the environment existed, so this relies on pip's output."""
    output = checked_output(returned, "pip failed")
    return _difference(versions_after("uninstalled", output), versions_after("installed", output))


@reporter
def _installed(ctx: ReadContext, returned: Any, listing: Call, before: dict[str, str]) -> Change:
    checked_output(returned, "pip failed")
    return _difference(before, listed_versions(ctx, listing))


def _difference(before: dict[str, str], after: dict[str, str]) -> Change:
    earlier, later = set(_pins(before)), set(_pins(after))
    new, old = sorted(later - earlier), sorted(earlier - later)
    return Change("", {"packages": {"new": new or "", "old": old or ""}} if new or old else {})


def _pins(versions: dict[str, str]) -> list[str]:
    return sorted(f"{name}=={version}" for name, version in versions.items())


def _predict_install(name: str | None) -> str:
    return f"Packages are set to be installed in {name}"
