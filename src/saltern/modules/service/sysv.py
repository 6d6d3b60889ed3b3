"""Services through the scripts in /etc/init.d."""

import os
import re

from saltern.errors import CommandError
from saltern.host.process import Finished, run, which
from saltern.host.tools import run_tool
from saltern.modules.service.interface import Status, Verb, checked

_SCRIPTS = "/etc/init.d"
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class InitScripts:
    """What the init systems that run scripts have in common."""

    offline = False

    def names(self) -> list[str]:
        return script_names()

    def status(self, name: str, sig: str | None = None) -> Status:
        available = checked(name) in script_names()
        if sig:
            return Status(available, has_process(sig))
        return Status(available, available and _script(name, "status").retcode == 0)

    def is_enabled(self, name: str) -> bool | None:
        link = re.compile(rf"S\d\d{re.escape(checked(name))}")
        folders = filter(os.path.isdir, (f"/etc/rc{level}.d" for level in "S2345"))
        return any(link.fullmatch(entry) for folder in folders for entry in os.listdir(folder))

    def is_masked(self, name: str, runtime: bool) -> bool:
        return False

    def set_masked(self, name: str, masked: bool, runtime: bool) -> None:
        if masked:
            raise CommandError("Service masking not available on this minion")

    def act(self, verb: Verb, name: str, no_block: bool = False) -> None:
        for action in ("stop", "start") if verb == "full-restart" else (verb,):
            _script(name, action, check=True)

    def reread(self) -> None:
        """Scripts are read each time that they run."""

    def properties(self, name: str) -> dict[str, str]:
        raise CommandError("Only systemd keeps properties of services")


class DebianSysV(InitScripts):
    def set_enabled(self, name: str, enabled: bool) -> None:
        run_tool("update-rc.d", checked(name), "defaults")  # makes links, if there are none
        run_tool("update-rc.d", name, "enable" if enabled else "disable")


class RedHatSysV(InitScripts):
    def set_enabled(self, name: str, enabled: bool) -> None:
        run_tool("chkconfig", "--add", checked(name))
        run_tool("chkconfig", name, "on" if enabled else "off")


def script_names() -> list[str]:
    names = os.listdir(_SCRIPTS) if os.path.isdir(_SCRIPTS) else []
    return sorted(name for name in names if which(f"{_SCRIPTS}/{name}"))


def _script(name: str, action: str, check: bool = False) -> Finished:
    return run_script(f"{_SCRIPTS}/{checked(name)}", action, check=check)


def run_script(program: str, *arguments: str, check: bool = False) -> Finished:
    """As at boot, the daemon inherits nothing of the caller's."""
    argv = [which(program) or program, *arguments]
    return run(argv, cwd="/", env={"PATH": _SYSTEM_PATH}, clean_env=True, check=check)


def has_process(sig: str) -> bool:
    import psutil

    # The command line that asks holds the pattern too.
    asking = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    others = (p.info for p in psutil.process_iter(["cmdline"]) if p.pid not in asking)
    lines = [" ".join(info["cmdline"] or ()) for info in others]
    try:
        return any(re.search(sig, line) for line in lines)
    except re.error as error:
        raise CommandError(f"'sig' is not a regular expression: {error}") from None
