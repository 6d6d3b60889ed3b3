"""The pip functions. Each takes `bin_env`, `user`, `cwd` and `env_vars`.

`use_vt` only changes how Salt logs output, so it is ignored.
"""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.host.inputs import operand
from saltern.host.process import Finished
from saltern.modules.pip.environment import Environment, normalize, require_success
from saltern.modules.pip.requests import (
    OBSOLETE,
    Index,
    Installer,
    InstallOptions,
    Wanted,
    may_be_secret,
    split_list,
)
from saltern.registry import Context, execution
from saltern.registry.types import Items


@execution("pip.install", effect="writes", unsupported=OBSOLETE)
def install(
    ctx: Context,
    pkgs: Any = None,
    requirements: Any = None,
    *,
    environment: Environment,
    index: Index,
    options: InstallOptions,
    editable: Any = None,
    saltenv: str | None = None,
    disable_version_check: bool = True,
    use_vt: bool = False,
) -> dict[str, Any]:
    """Install packages, and give pip's exit status and output. See the state pip.installed.

    Example: salt '*' pip.install 'requests>=2.31' bin_env=/srv/venv
    """
    wanted = Wanted(split_list(pkgs), _in_saltenv(requirements, saltenv), split_list(editable))
    if wanted == Wanted([], [], []):
        raise ArgumentError("pip.install: give 'pkgs', 'requirements' or 'editable'")
    return _report(ctx, Installer(ctx, environment, index, options).install(wanted))


@execution("pip.uninstall", effect="writes")
def uninstall(
    ctx: Context,
    pkgs: Any = None,
    requirements: Any = None,
    *,
    environment: Environment,
    index: Index,
    saltenv: str | None = None,
    extra_args: Items = (),
    use_vt: bool = False,
) -> dict[str, Any]:
    """Remove packages, and give pip's exit status and output.

    Example: salt '*' pip.uninstall requests bin_env=/srv/venv
    """
    words = ["uninstall", "--yes", *InstallOptions(extra_args=extra_args).words()]
    wanted = Wanted(split_list(pkgs), _in_saltenv(requirements, saltenv))
    return _report(ctx, Installer(ctx, environment, index).run(words, wanted))


@execution("pip.list", "pip.list_freeze_parse", effect="reads")
def list_(ctx: Context, prefix: str = "", *, environment: Environment) -> dict[str, str]:
    """Give the version of each package, or of those whose names start with `prefix`.

    Example: salt '*' pip.list bin_env=/srv/venv
    """
    found = sorted(environment.installed().items())
    return {name: version for name, version in found if name.startswith(normalize(prefix))}


@execution("pip.freeze", effect="reads")
def freeze(ctx: Context, environment: Environment, *, use_vt: bool = False) -> list[str]:
    """List the packages as the lines of a requirements file.

    Example: salt '*' pip.freeze bin_env=/srv/venv
    """
    return environment.output("freeze", "--all").splitlines()


@execution("pip.is_installed", effect="reads")
def is_installed(ctx: Context, pkgname: str, environment: Environment) -> bool:
    """Tell whether a package is installed.

    Example: salt '*' pip.is_installed requests bin_env=/srv/venv
    """
    return normalize(pkgname) in environment.installed()


@execution("pip.version", effect="reads")
def version(ctx: Context, environment: Environment) -> str:
    """Give pip's version.

    Example: salt '*' pip.version bin_env=/srv/venv
    """
    return environment.output("--version").removeprefix("pip ").partition(" ")[0]


@execution("pip.normalize", effect="data")
def normalize_(ctx: Context, name: str) -> str:
    """Spell a package's name as an index does.

    Example: salt '*' pip.normalize Flask_Login
    """
    return normalize(name)


@execution("pip.list_upgrades", effect="reads")
def list_upgrades(ctx: Context, environment: Environment) -> dict[str, str]:
    """Give the newest version of each package that is behind, and its kind of file.

    Example: salt '*' pip.list_upgrades bin_env=/srv/venv
    """
    return {
        normalize(each["name"]): f"{each['latest_version']} [{each['latest_filetype']}]"
        for each in environment.listing("--outdated")
    }


@execution("pip.upgrade_available", effect="reads")
def upgrade_available(ctx: Context, pkg: str, environment: Environment) -> bool:
    """Tell whether a package has a newer version.

    Example: salt '*' pip.upgrade_available requests bin_env=/srv/venv
    """
    return normalize(pkg) in list_upgrades(ctx, environment)


@execution("pip.upgrade", effect="writes")
def upgrade(ctx: Context, environment: Environment, *, use_vt: bool = False) -> dict[str, Any]:
    """Upgrade every package that is behind, and give the old and new versions.

    Example: salt '*' pip.upgrade bin_env=/srv/venv
    """
    changes = _upgrade_packages(environment, list(list_upgrades(ctx, environment)))
    return {"changes": changes, "result": True, "comment": ""}


@execution("pip.list_all_versions", effect="reads")
def list_all_versions(
    ctx: Context,
    pkg: str,
    *,
    environment: Environment,
    index: Index,
    include_alpha: bool = False,
    include_beta: bool = False,
    include_rc: bool = False,
) -> list[str] | None:
    """List the versions of a package that the index has, oldest first; None if it has none.

    Example: salt '*' pip.list_all_versions requests
    """
    words = ["index", "versions", "--pre", operand(pkg, "package")]
    variables = index.variables()
    for option in index.additions():
        if may_be_secret(option):  # `pip index` reads no requirements file
            name, _, url = option.removeprefix("--").partition("=")
            variable = f"PIP_{name.upper().replace('-', '_')}"
            variables[variable] = f"{variables.get(variable, '')} {url}"
        else:
            words.append(option)
    finished = environment.pip(words, variables)
    if "No matching distribution" in finished.stderr:
        return None
    listed = re.findall(r"Available versions: (.*)", require_success(finished).stdout)
    unwanted = {"a": not include_alpha, "b": not include_beta, "rc": not include_rc, "dev": True}
    return [
        each
        for each in reversed(", ".join(listed).split(", "))
        if not any(unwanted.get(mark) for mark in re.findall("[a-z]+", each.partition("+")[0]))
    ]


def _upgrade_packages(environment: Environment, names: list[str]) -> dict[str, dict[str, str]]:
    before = environment.installed()
    if names:
        environment.output("install", "--upgrade", "--", *names)
    return {
        name: {"old": before.get(name, ""), "new": new}
        for name, new in environment.installed().items()
        if before.get(name) != new
    }


def _in_saltenv(requirements: Any, saltenv: str | None) -> list[str]:
    return [
        f"{each}?saltenv={saltenv}"
        if saltenv and each.startswith("salt://") and "?" not in each
        else each
        for each in split_list(requirements)
    ]


def _report(ctx: Context, finished: Finished) -> dict[str, Any]:
    ctx.retcode = finished.retcode
    return {
        "pid": finished.pid,
        "retcode": finished.retcode,
        "stdout": finished.stdout.rstrip(),
        "stderr": finished.stderr.rstrip(),
    }
