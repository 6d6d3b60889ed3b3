"""Python's virtual environments."""

import os
from typing import Any

from msgspec.structs import replace

from saltern.errors import StateError
from saltern.host.process import run
from saltern.modules.pip import needs
from saltern.modules.pip.environment import Environment, require_success
from saltern.modules.pip.requests import OBSOLETE, Index, Installer, Manner, Wanted, split_list
from saltern.modules.virtualenv import Recipe, ask_python
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, removable
from saltern.states._readiness import once_ready
from saltern.states.file.steps import Discovery


class Contents(ArgumentGroup, frozen=True, kw_only=True):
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

    def installer(self, ctx: Context, environment: Environment, index: Index) -> Installer:
        index = replace(
            index,
            cache_dir=self.pip_cache_dir or index.cache_dir,
            no_cache_dir=self.pip_no_cache_dir or index.no_cache_dir,
        )
        manner = Manner(
            upgrade=self.pip_upgrade,
            ignore_installed=self.pip_ignore_installed,
            exists_action=self.pip_exists_action,
            pre_releases=self.pre_releases,
            no_deps=self.no_deps,
            no_binary=self.no_binary,
        )
        return Installer(ctx, environment, index, manner)


@state(
    "virtualenv.managed",
    "virtualenv.manage",
    unsupported=(*OBSOLETE, "pip_download", "pip_download_cache"),
)
def managed(
    ctx: Context,
    name: str,
    recipe: Recipe,
    contents: Contents,
    index: Index,
    user: str | None = None,
    cwd: str | None = None,
    env_vars: Any = None,
) -> Plan:
    """Keep a virtual environment, with the packages in `pip_pkgs` and in the file `requirements`.

    It is made by `virtualenv` if that is installed, or else by the `venv` module of `python`;
    `venv_bin` chooses. `clear` empties it on every run.

    Example:
        /srv/venv:
          virtualenv.managed:
            - requirements: salt://app/requirements.txt
            - user: deploy
    """
    name = removable(name) if recipe.clear else absolute(name)
    installer = contents.installer(
        ctx, Environment(bin_env=name, user=user, cwd=cwd, env_vars=env_vars), index
    )
    wanted = Wanted(split_list(contents.pip_pkgs), split_list(contents.requirements))
    fill = [_fill(installer, wanted)] if wanted.packages or wanted.requirements else []
    exists = os.path.exists(os.path.join(name, "bin", "python"))
    if not exists or recipe.clear:
        return Plan([_create(ctx, name, installer.environment, recipe, exists), *fill])

    def plan() -> Plan:
        is_short = fill and (
            needs.unmet_packages(installer, wanted.packages, installer.environment.installed())
            or needs.has_unmet_requirements(installer, wanted.requirements)
        )
        return Plan(fill if is_short else [], "virtualenv exists")

    return once_ready(plan, f"Packages are set to be installed in {name}")


def _create(
    ctx: Context, name: str, environment: Environment, recipe: Recipe, exists: bool
) -> Step:
    user = environment.user

    def old_contents() -> dict[str, Any]:
        old = ask_python(name, "-V", user=user) if exists else None
        return {"cleared_packages": _pinned(environment), "old": old} if exists else {}

    def create() -> Change:
        changes = old_contents()
        # `clear` is for an environment, never for whatever else is in a folder of that name.
        command = replace(recipe, clear=exists).command(ctx)
        finished = run([*command, name], cwd="/", runas=user, merge_stderr=True)
        if finished.retcode:
            if os.path.islink(python := os.path.join(name, "bin", "python")):
                os.unlink(python)  # or the next run would take the remains for an environment
            raise StateError(f"Failed to create virtualenv: {finished.stdout.strip()}")
        comment = "Cleared existing virtualenv" if exists else "Created new virtualenv"
        return Change(comment, changes | {"new": ask_python(name, "-V", user=user)})

    verb = "cleared" if exists else "created"
    return Discovery(Change(f"Virtualenv {name} is set to be {verb}"), create)


def _fill(installer: Installer, wanted: Wanted) -> Step:
    environment = installer.environment

    def install() -> Change:
        before = _pinned(environment)
        require_success(installer.install(wanted))
        after = _pinned(environment)
        new, old = [p for p in after if p not in before], [p for p in before if p not in after]
        return Change("", {"packages": {"new": new or "", "old": old or ""}} if new or old else {})

    return Discovery(Change(f"Packages are set to be installed in {environment.bin_env}"), install)


def _pinned(environment: Environment) -> list[str]:
    return sorted(f"{name}=={version}" for name, version in environment.installed().items())
