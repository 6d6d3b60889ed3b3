"""Python's virtual environments."""

import os
import re
import sys
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.process import run, which
from saltern.host.readiness import find_tool
from saltern.modules.pip.requests import split_list
from saltern.ops import Remove
from saltern.registry import ArgumentGroup, Context, execution
from saltern.registry.types import AbsolutePath

_FIND_MODULE = """
import importlib.util, os, sys
print(os.path.dirname(importlib.util.find_spec(sys.argv[1]).origin))
"""


class VenvOptions(ArgumentGroup, frozen=True, kw_only=True):
    """`venv_bin` is `venv`, a Python or a virtualenv program; by default, the last if it exists."""

    venv_bin: str | None = None
    python: str | None = None
    system_site_packages: bool = False
    clear: bool = False
    prompt: str | None = None
    extra_search_dir: Any = None
    never_download: bool = False
    symlinks: bool = False
    upgrade: bool = False
    distribute: bool = False  # every current tool ignores it

    def command(self, ctx: Context) -> list[str]:
        tool = self.venv_bin or ctx.pillar.get("venv_bin") or ctx.opts.get("venv_bin")
        tool = str(tool or ("virtualenv" if which("virtualenv") else "venv"))
        options: dict[str, Any] = {
            "system-site-packages": self.system_site_packages,
            "clear": self.clear,
            "prompt": self.prompt,
            "symlinks": self.symlinks,
            "upgrade": self.upgrade,
        }
        if tool == "venv" or os.path.basename(tool).startswith(("python", "pypy")):
            if self.python and tool != "venv":
                raise ArgumentError("Name the Python in 'venv_bin' or in 'python', not in both")
            python = self.python or (sys.executable if tool == "venv" else tool)
            command = [find_tool(python), "-m", "venv"]
        else:
            command = [find_tool(tool)]
            options |= {"python": self.python, "no-download": self.never_download}
        command += [f"--extra-search-dir={each}" for each in split_list(self.extra_search_dir)]
        return command + [f"--{k}" if v is True else f"--{k}={v}" for k, v in options.items() if v]


@execution("virtualenv.create", effect="writes")
def create(
    ctx: Context,
    path: AbsolutePath,
    options: VenvOptions,
    user: str | None = None,
    pip: bool = False,
    use_vt: bool = False,
) -> dict[str, Any]:
    """Create an environment, which always gets pip, and give the tool's exit status and output.

    Example: salt '*' virtualenv.create /srv/venv python=python3.11
    """
    python = os.path.join(path, "bin", "python")
    is_new = options.clear or not os.path.exists(python)
    done = run([*options.command(ctx), path], cwd="/", runas=user)
    if done.retcode and is_new and os.path.islink(python):
        ctx.applier.apply(Remove(python))  # or the remains would be taken for an environment
    ctx.retcode = done.retcode
    output = {"stdout": done.stdout.rstrip(), "stderr": done.stderr.rstrip()}
    return {"pid": done.pid, "retcode": done.retcode, **output}


@execution("virtualenv.virtualenv_ver", effect="writes")
def virtualenv_ver(ctx: Context, venv_bin: str, user: str | None = None) -> list[int]:
    """Run a virtualenv program to learn its version, and give that as numbers.

    Example: salt '*' virtualenv.virtualenv_ver virtualenv
    """
    said = run([find_tool(venv_bin), "--version"], runas=user, merge_stderr=True, check=True).stdout
    if not (found := re.search(r"\d+(\.\d+)+", said)):
        raise CommandError(f"{venv_bin} did not tell its version")
    return [int(part) for part in found[0].split(".")]


@execution("virtualenv.get_site_packages", effect="reads")
def get_site_packages(ctx: Context, venv: AbsolutePath) -> str:
    """Give the folder that an environment's packages are in.

    Example: salt '*' virtualenv.get_site_packages /srv/venv
    """
    return ask_python(venv, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")


@execution("virtualenv.get_distribution_path", effect="reads")
def get_distribution_path(ctx: Context, venv: AbsolutePath, distribution: str) -> str:
    """Give the folder that a distribution is installed in.

    Example: salt '*' virtualenv.get_distribution_path /srv/venv requests
    """
    script = (
        "import importlib.metadata as m, sys; print(m.distribution(sys.argv[1]).locate_file(''))"
    )
    return ask_python(venv, "-c", script, operand(distribution, "distribution"))


@execution("virtualenv.get_resource_path", effect="reads")
def get_resource_path(ctx: Context, venv: AbsolutePath, package: str, resource: str) -> str:
    """Give the path of a file in a package.

    Example: salt '*' virtualenv.get_resource_path /srv/venv certifi cacert.pem
    """
    return os.path.join(ask_python(venv, "-c", _FIND_MODULE, operand(package, "package")), resource)


@execution("virtualenv.get_resource_content", effect="reads")
def get_resource_content(ctx: Context, venv: AbsolutePath, package: str, resource: str) -> str:
    """Give the text of a file in a package.

    Example: salt '*' virtualenv.get_resource_content /srv/venv certifi cacert.pem
    """
    path = get_resource_path(ctx, venv, package, resource)
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def ask_python(venv: str, *words: str, user: str | None = None) -> str:
    python = os.path.join(venv, "bin", "python")
    finished = run([python, *words], cwd="/", runas=user)
    if finished.retcode:
        reason = finished.stderr.strip().rpartition("\n")[2]
        raise CommandError(f"The Python of {venv} failed: {reason}")
    return (finished.stdout or finished.stderr).strip()
