"""Services under FreeBSD's rc."""

import re

from saltern.errors import CommandError
from saltern.host.tools import run_tool
from saltern.modules.service.interface import Status, Verb, checked
from saltern.modules.service.sysv import InitScripts, has_process, run_script


class FreeBsdRc(InitScripts):
    """The prefix `one` makes a script act even though its service is not enabled."""

    def names(self) -> list[str]:
        return sorted(set(run_tool("service", "-l").stdout.split()))

    def status(self, name: str, sig: str | None = None) -> Status:
        if sig:
            return Status(checked(name) in self.names(), has_process(sig))
        running = run_script("service", checked(name), "onestatus").retcode == 0
        return Status(running or name in self.names(), running)

    def is_enabled(self, name: str) -> bool | None:
        if switch := _switch(name):
            return switch[1].upper() in ("YES", "TRUE", "ON", "1")
        return None if name in self.names() else False

    def set_enabled(self, name: str, enabled: bool) -> None:
        if not (switch := _switch(name)):
            raise CommandError(f"{name} has no rc script with a variable that enables it")
        # -s also looks in the service's own files in rc.conf.d, which override rc.conf.
        run_tool("sysrc", "-s", name, f"{switch[0]}={'YES' if enabled else 'NO'}")

    def act(self, verb: Verb, name: str, no_block: bool = False) -> None:
        checked(name)
        if verb == "force-reload" and run_script("service", name, "onereload").retcode == 0:
            return
        action = "restart" if verb in ("force-reload", "full-restart") else verb
        # A script fails if it is asked for the state that it is in.
        if action in ("start", "stop") and self._is_already(name, action == "start"):
            return
        run_script("service", name, f"one{action}", check=True)

    def _is_already(self, name: str, running: bool) -> bool:
        answer = run_script("service", name, "onestatus")
        return answer.retcode == 0 if running else "is not running" in answer.stdout


def _switch(name: str) -> tuple[str, str] | None:
    """The variable that enables a service, and its value. Its name need not be the script's."""
    said = run_script("service", checked(name), "rcvar").stdout
    found = re.search(r'(?m)^(\w+)="?(\w*)', said)
    return (found[1], found[2]) if found else None
