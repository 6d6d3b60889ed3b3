"""One Python environment, and running its pip. URLs with a login stay off the command line."""

import os
import re
import sys
from collections.abc import Sequence
from typing import Any

from saltern.errors import CommandError
from saltern.host import release
from saltern.host.logins import hide_logins
from saltern.host.process import Finished, run, which
from saltern.host.readiness import NotReadyError, require_user
from saltern.modules.cmd.executing import working_folder
from saltern.modules.cmd.options import Options
from saltern.registry import ArgumentGroup

# Ten times as fast as `pip list`. The first of a name on the path is the one that counts.
_LISTING = """
import sys
if not sys.path[0]: del sys.path[0]
import importlib.metadata, json
found = importlib.metadata.distributions(path=sys.argv[1:] or sys.path)
print(json.dumps([{"name": d.metadata["Name"], "version": d.version} for d in found][::-1]))
"""


class Environment(ArgumentGroup, frozen=True, kw_only=True):
    """`bin_env` is a virtual environment, a Python or a pip; by default, Saltern's own Python."""

    bin_env: str | None = None
    user: str | None = None
    cwd: str | None = None
    env_vars: Any = None

    def pip(self, words: Sequence[str], variables: dict[str, str] | None = None) -> Finished:
        quiet = {"PIP_NO_INPUT": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1", "PIP_NO_COLOR": "1"}
        done = self._run([*self._command(), *words], quiet | (variables or {}))
        if done.retcode and done.stderr.rstrip().endswith("No module named pip"):
            raise NotReadyError(done.stderr.strip())
        return Finished(done.pid, done.retcode, hide_logins(done.stdout), hide_logins(done.stderr))

    def output(self, *words: str, variables: dict[str, str] | None = None) -> str:
        return require_success(self.pip(words, variables)).stdout

    def listing(self, *options: str) -> list[dict[str, str]]:
        return _parse(self.output("list", "--format=json", *options))

    def installed(self, folder: str | None = None) -> dict[str, str]:
        """The version of each package, by normalized name; of those in `folder`, if it is given."""
        python, *is_python = self._command()
        quick = self._run([python, "-c", _LISTING, *filter(None, [folder])]) if is_python else None
        if quick and not quick.retcode:
            found = _parse(quick.stdout)
        else:
            found = self.listing(*([f"--path={folder}"] if folder else []))
        return {normalize(each["name"]): each["version"] for each in found if each["name"]}

    def _command(self) -> list[str]:
        given = os.path.expanduser(self.bin_env or sys.executable)
        if os.path.isdir(given):
            names = ("python", "bin/python", "bin/python3")
            found = next(filter(None, (which(os.path.join(given, name)) for name in names)), None)
        else:
            found = which(given)
        if not found:
            raise NotReadyError(f"Could not find a pip binary in {given}")
        found = os.path.abspath(found)
        return [found, "-m", "pip"] if "python" in os.path.basename(found) else [found]

    def _run(self, argv: list[str], variables: dict[str, str] | None = None) -> Finished:
        require_user(self.user)
        env = Options(env=self.env_vars, reset_system_locale=False).environment() | (
            variables or {}
        )
        if self.bin_env and os.path.isdir(self.bin_env):
            env["VIRTUAL_ENV"] = self.bin_env
        if self.cwd and not os.path.isdir(self.cwd):
            raise NotReadyError(f"The folder {self.cwd} does not exist")
        if "install" in argv or "uninstall" in argv:
            release.pin()  # `salt-call` may be about to replace its own files
        return run(argv, cwd=working_folder(self.cwd, self.user), env=env, runas=self.user)


def versions_after(word: str, output: str) -> dict[str, str]:
    """Read pip's lines of the form "Successfully WORD a-1.0 b-c-2.0"."""
    listed = " ".join(re.findall(rf"(?m)^\s*Successfully {word} (.*)", output))
    pairs = (each.rpartition("-") for each in listed.split())
    return {normalize(name): version for name, _, version in pairs}


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def require_success(finished: Finished) -> Finished:
    if finished.retcode:
        raise CommandError(f"pip failed: {finished.stderr.strip() or finished.stdout.strip()}")
    return finished


def _parse(listing: str) -> list[dict[str, str]]:
    import json

    try:  # a site's own start-up code may print first
        found: list[dict[str, str]] = json.loads(listing.strip().rpartition("\n")[2])
    except ValueError:
        raise CommandError(f"pip's list of packages is not JSON: {listing[:200]}") from None
    return found
