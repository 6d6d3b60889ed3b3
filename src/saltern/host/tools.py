"""Running the system's own tools, whose output is read by code."""

import os
from typing import Any

from saltern.errors import CommandError
from saltern.host.process import Finished, run, which


def run_tool(name: str, *arguments: object, check: bool = True, **options: Any) -> Finished:
    """Run a tool, untranslated. With `check`, a failure raises CommandError in its own words."""
    path = which(name)
    if path is None:
        raise CommandError(f"Command '{name}' cannot be found")
    env = {"LC_ALL": "C", **options.pop("env", {})}
    return run([path, *map(str, arguments)], env=env, check=check, **options)


def systemd_is_running() -> bool:
    return os.path.isdir("/run/systemd/system")
