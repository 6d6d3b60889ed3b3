"""Running `semanage`."""

from typing import Any

from saltern.host.process import Finished
from saltern.host.readiness import find_tool
from saltern.host.tools import run_tool


def listing(subject: str, only_local: bool = False) -> list[str]:
    local = ["--locallist"] if only_local else []
    return run_tool(find_tool("semanage"), subject, "--list", *local).stdout.splitlines()


def change(subject: str, action: str, target: str, **options: Any) -> dict[str, Any]:
    words = [f"--{key}={value}" for key, value in options.items() if value]
    return as_result(run_tool("semanage", subject, f"--{action}", *words, target, check=False))


def as_result(finished: Finished) -> dict[str, Any]:
    """As `cmd.run_all` gives it."""
    return {
        "pid": finished.pid,
        "retcode": finished.retcode,
        "stdout": finished.stdout.rstrip(),
        "stderr": finished.stderr.rstrip(),
    }
