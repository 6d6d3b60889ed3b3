"""Node.js packages: those of the project in `dir`, or without it the global ones."""

import json
import os
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from saltern.errors import CommandError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.process import run
from saltern.host.readiness import NotReadyError, find_tool, require_user
from saltern.modules.cmd.options import Options
from saltern.registry import Context, execution
from saltern.registry.types import Names

_QUIET = {f"npm_config_{notice}": "false" for notice in ("audit", "fund", "update_notifier")}


class Project(Struct, frozen=True):
    folder: str | None
    user: str | None
    env: Any = None

    def packages(self, specs: Sequence[str] = (), depth: int | None = 0) -> dict[str, Any]:
        """What is installed, by name; with `specs`, what satisfies one of them."""
        options = [] if depth is None else [f"--depth={depth}"]
        # It fails when nothing matches, or when package.json asks for more than there is.
        found = self._npm(["list", *options], specs, check=False).get("dependencies", {})
        return {name: facts for name, facts in found.items() if "version" in facts}

    def install(
        self, specs: Sequence[str], registry: str | None = None, dry_run: bool = False
    ) -> dict[str, Any]:
        return self._npm(["install", *(["--dry-run"] if dry_run else [])], specs, registry)

    def uninstall(self, name: str) -> None:
        self._npm(["uninstall"], [name])

    def run(self, *words: str) -> str:
        """For a command that does not answer in JSON."""
        require_user(self.user)
        argv, env = [find_tool("npm"), *words], self._environment()
        return run(argv, cwd="/", runas=self.user, env=env, check=True).stdout.strip()

    def _environment(self) -> dict[str, str]:
        return _QUIET | Options(env=self.env, reset_system_locale=False).environment()

    def _npm(
        self,
        words: list[str],
        specs: Sequence[str],
        registry: str | None = None,
        check: bool = True,
    ) -> dict[str, Any]:
        operands = [operand(spec, "package") for spec in specs]
        require_user(self.user)
        if self.folder and not os.path.isdir(self.folder):
            raise NotReadyError(f"The folder {self.folder} does not exist")
        # Without a prefix, npm would take a parent folder that has a package.json for the project.
        scope = f"--prefix={os.path.abspath(self.folder)}" if self.folder else "--global"
        env = self._environment()
        if registry:  # not an argument, since its URL may hold a login
            env["npm_config_registry"] = registry
        argv = [find_tool("npm"), *words, "--json", scope, "--", *operands]
        done = run(argv, cwd=self.folder or "/", runas=self.user, env=env)
        answer = _last_object(done.stdout)
        if done.retcode and (check or answer is None):
            said = hide_logins(done.stderr or done.stdout).strip()
            raise CommandError(f"npm failed with status {done.retcode}: {said}")
        return answer or {}


def _last_object(output: str) -> dict[str, Any] | None:
    """Packages' install scripts may print before npm does."""
    try:
        answer = json.loads(output[output.rfind("\n{") + 1 :])
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None


@execution("npm.install", effect="writes")
def install(
    ctx: Context,
    pkg: str | None = None,
    pkgs: Names = (),
    dir: str | None = None,
    runas: str | None = None,
    registry: str | None = None,
    env: Any = None,
    dry_run: bool = False,
    silent: bool = True,
) -> dict[str, Any]:
    """Install packages, or with none named, those of package.json; give npm's report.

    Example: salt '*' npm.install pm2@5.4.2
    """
    return Project(dir, runas, env).install([pkg] if pkg else pkgs, registry, dry_run)


@execution("npm.uninstall", effect="writes")
def uninstall(
    ctx: Context, pkg: str, dir: str | None = None, runas: str | None = None, env: Any = None
) -> bool:
    """Remove a package.

    Example: salt '*' npm.uninstall pm2
    """
    Project(dir, runas, env).uninstall(pkg)
    return True


@execution("npm.list", effect="reads")
def list_(
    ctx: Context,
    pkg: str | None = None,
    dir: str | None = None,
    runas: str | None = None,
    env: Any = None,
    depth: int | None = None,
) -> dict[str, Any]:
    """Describe the installed packages, or `pkg` alone, and their dependencies down to `depth`.

    Example: salt '*' npm.list dir=/srv/app
    """
    return Project(dir, runas, env).packages([pkg] if pkg else [], depth)


@execution("npm.cache_path", effect="reads")
def cache_path(ctx: Context, runas: str | None = None, env: Any = None) -> str:
    """Give the folder of npm's cache.

    Example: salt '*' npm.cache_path
    """
    return Project(None, runas, env).run("config", "get", "cache")


@execution("npm.cache_list", effect="reads")
def cache_list(
    ctx: Context, path: str | None = None, runas: str | None = None, env: Any = None
) -> str:
    """List the keys in the cache, one a line: all, or those of the package `path`.

    Example: salt '*' npm.cache_list pm2
    """
    return Project(None, runas, env).run("cache", "ls", *([operand(path, "path")] if path else []))


@execution("npm.cache_clean", effect="writes")
def cache_clean(
    ctx: Context,
    path: str | None = None,
    runas: str | None = None,
    env: Any = None,
    force: bool = False,
) -> bool:
    """Remove the key `path` from the cache. npm removes all only with `force`.

    Example: salt '*' npm.cache_clean force=True
    """
    words = [*([operand(path, "path")] if path else []), *(["--force"] if force else [])]
    Project(None, runas, env).run("cache", "clean", *words)
    return True
