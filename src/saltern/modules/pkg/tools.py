"""Running package tools: unattended, in a language that can be parsed, and in turn."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from saltern.errors import CommandError
from saltern.host.process import Finished
from saltern.host.tools import run_tool
from saltern.logs import Log

log = Log(__name__)

LOCK_TIMEOUT = 900  # seconds
_UNATTENDED = {
    "LANGUAGE": "C",
    "DEBIAN_FRONTEND": "noninteractive",
    "APT_LISTBUGS_FRONTEND": "none",
    "APT_LISTCHANGES_FRONTEND": "none",
    "UCF_FORCE_CONFFOLD": "1",
}
# dnf 4, zypper and rpm wait for their locks by themselves; apt and dnf 5 do for only some.
# pacman is not awaited: its lock file outlives a crash.
_LOCKED = (
    "Could not get lock",
    "locked by another process",
    "Unable to lock database: Resource",
    "Failed to obtain rpm transaction lock",
)
_SHOWN_LINES = 25


def run_unattended(
    argv: Sequence[str],
    *,
    env: Mapping[str, str] | None = None,
    stdin: str | None = None,
    accept: Sequence[int] = (0,),
) -> Finished:
    # dpkg refuses to work without the sbin folders, which cron's PATH lacks.
    path = os.pathsep.join([*os.get_exec_path(), "/usr/local/sbin", "/usr/sbin", "/sbin"])
    environment = {"PATH": path, **_UNATTENDED, **(env or {})}
    deadline, pause = time.monotonic() + LOCK_TIMEOUT, 0.25
    while (
        done := run_tool(*argv, check=False, env=environment, stdin=stdin)
    ).retcode not in accept:
        if not _met_lock(done.stderr) or time.monotonic() >= deadline:
            raise CommandError(f"{argv[0]} failed with status {done.retcode}: {_output(done)}")
        log.info("%s is waiting for another process to release its lock", argv[0])
        time.sleep(pause)
        pause = min(pause * 2, 5)
    return done


def chosen(flags: Mapping[str, object]) -> list[str]:
    return [flag for flag, wanted in flags.items() if wanted]


def _met_lock(errors: str) -> bool:
    """A package's script that meets the lock meets its own installer's, and always will."""
    return any(sign in errors for sign in _LOCKED) and "Sub-process" not in errors


def _output(done: Finished) -> str:
    """apt puts the cause, such as an unmet dependency, on its ordinary output."""
    lines = done.stdout.strip().splitlines()[-_SHOWN_LINES:]
    return "\n".join([done.stderr.strip(), *lines]).strip() or "it printed nothing"


@contextmanager
def with_suffix(paths: Sequence[str], suffix: str) -> Iterator[list[str]]:
    """Installers know a file by its suffix, which a cached one may lack."""
    if all(path.endswith(suffix) for path in paths):
        yield [os.path.abspath(path) for path in paths]
        return
    import shutil
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        yield [shutil.copyfile(path, f"{folder}/{n}{suffix}") for n, path in enumerate(paths)]
