"""Versions of Python, built by pyenv.

It lives in the setting `pyenv.root`, or else in /usr/local/pyenv for root and ~/.pyenv for others.
"""

import os
import shlex

from saltern.host.inputs import one_word
from saltern.host.process import Finished, run
from saltern.host.readiness import require_user
from saltern.host.tools import run_tool
from saltern.registry import Context, execution

_REPOSITORY = "https://github.com/pyenv/pyenv.git"


@execution("pyenv.install", effect="writes")
def install(ctx: Context, runas: str | None = None, path: str | None = None) -> bool:
    """Clone pyenv, unless it is there.

    Example: salt web01 pyenv.install
    """
    root = os.path.expanduser(path or _root(ctx, runas))
    if not os.path.exists(f"{root}/bin/pyenv"):
        run_tool("git", "clone", "--", _REPOSITORY, root, runas=runas, cwd="/")
    return True


@execution("pyenv.update", effect="writes")
def update(ctx: Context, runas: str | None = None, path: str | None = None) -> bool:
    """Bring pyenv up to date; False if it is not installed.

    Example: salt web01 pyenv.update
    """
    root = os.path.expanduser(path or _root(ctx, runas))
    if not os.path.isdir(root):
        return False
    run_tool("git", "pull", "--ff-only", runas=runas, cwd=root)
    return True


@execution("pyenv.is_installed", effect="reads")
def is_installed(ctx: Context, runas: str | None = None) -> bool:
    """Tell whether pyenv is installed.

    Example: salt web01 pyenv.is_installed
    """
    return os.access(f"{_root(ctx, runas)}/bin/pyenv", os.X_OK)


@execution("pyenv.install_python", effect="writes")
def install_python(ctx: Context, python: str, runas: str | None = None) -> str:
    """Build a version, with the variables in the setting `pyenv.build_env`, and give the log.

    Example: salt web01 pyenv.install_python 3.13.1
    """
    env = {"MAKE": "gmake"} if ctx.grains["kernel"].endswith("BSD") else {}
    for word in shlex.split(ctx.call("config.option", "pyenv.build_env") or ""):
        name, _, value = word.partition("=")
        env[name] = value
    return _pyenv(ctx, runas, "install", version_name(python), env=env).stderr.strip()


@execution("pyenv.uninstall_python", effect="writes")
def uninstall_python(ctx: Context, python: str, runas: str | None = None) -> bool:
    """Remove a version.

    Example: salt web01 pyenv.uninstall_python 3.13.1
    """
    _pyenv(ctx, runas, "uninstall", "--force", version_name(python))
    return True


@execution("pyenv.versions", effect="reads")
def versions(ctx: Context, runas: str | None = None) -> list[str]:
    """List the installed versions.

    Example: salt web01 pyenv.versions
    """
    return (
        _pyenv(ctx, runas, "versions", "--bare").stdout.split() if is_installed(ctx, runas) else []
    )


@execution("pyenv.get_default", effect="reads")
def get_default(ctx: Context, runas: str | None = None) -> str:
    """Give the default version; "" if pyenv is not installed.

    Example: salt web01 pyenv.get_default
    """
    return _pyenv(ctx, runas, "global").stdout.strip() if is_installed(ctx, runas) else ""


@execution("pyenv.default", effect="writes")
def default(ctx: Context, python: str | None = None, runas: str | None = None) -> str | bool:
    """Make a version the default; without one, do as `pyenv.get_default`.

    Example: salt web01 pyenv.default 3.13.1
    """
    if not python:
        return get_default(ctx, runas)
    _pyenv(ctx, runas, "global", version_name(python))
    return True


@execution("pyenv.list", effect="reads")
def list_(ctx: Context, runas: str | None = None) -> list[str]:
    """List the versions that can be installed.

    Example: salt web01 pyenv.list
    """
    lines = _pyenv(ctx, runas, "install", "--list").stdout.splitlines()
    return [line.strip() for line in lines if line.startswith(" ")]


@execution("pyenv.rehash", effect="writes")
def rehash(ctx: Context, runas: str | None = None) -> bool:
    """Make shims for the programs of all versions.

    Example: salt web01 pyenv.rehash
    """
    _pyenv(ctx, runas, "rehash")
    return True


@execution("pyenv.do", effect="writes")
def do(ctx: Context, cmdline: str, runas: str | None = None) -> str:
    """Run a command with pyenv's shims first on the PATH, and give its output.

    Example: salt web01 pyenv.do 'pip list'
    """
    return do_with_python(ctx, None, cmdline, runas)


@execution("pyenv.do_with_python", effect="writes")
def do_with_python(ctx: Context, python: str | None, cmdline: str, runas: str | None = None) -> str:
    """Do as `pyenv.do`, with this version in place of the default.

    Example: salt web01 pyenv.do_with_python 3.13.1 'pip list'
    """
    root = _root(ctx, runas)
    env = {"PYENV_ROOT": root} | ({"PYENV_VERSION": version_name(python)} if python else {})
    words = shlex.split(cmdline)
    done = run(
        ["env", "--", *words], env=env, prepend_path=f"{root}/shims", runas=runas, check=True
    )
    rehash(ctx, runas)
    return done.stdout.rstrip()


def version_name(python: str) -> str:
    return one_word(python.removeprefix("python-"), "version", "/")


def _root(ctx: Context, runas: str | None) -> str:
    usual = "/usr/local/pyenv" if runas in (None, "root") else f"~{runas}/.pyenv"
    return os.path.expanduser(str(ctx.call("config.option", "pyenv.root") or usual))


def _pyenv(
    ctx: Context, runas: str | None, *arguments: str, env: dict[str, str] | None = None
) -> Finished:
    require_user(runas)
    root = _root(ctx, runas)
    env = {"PYENV_ROOT": root} | (env or {})
    return run_tool(f"{root}/bin/pyenv", *arguments, env=env, runas=runas, cwd="/")
