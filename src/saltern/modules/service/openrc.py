"""Services under OpenRC, as on Alpine and Gentoo."""

from glob import glob

from saltern.modules.service.interface import Status, Verb, checked
from saltern.modules.service.sysv import InitScripts, has_process, run_script, script_names

_IN_TRANSIT = (4, 8)  # stopping, starting
_CRASHED = 32


class OpenRC(InitScripts):
    def status(self, name: str, sig: str | None = None) -> Status:
        if checked(name) not in script_names():
            return Status(running=bool(sig and has_process(sig)))
        if sig:
            return Status(True, has_process(sig))
        code = run_script("rc-service", name, "status").retcode
        return Status(True, code == 0, code in _IN_TRANSIT)

    def is_enabled(self, name: str) -> bool | None:
        return bool(_runlevels(name))

    def set_enabled(self, name: str, enabled: bool) -> None:
        levels = _runlevels(name)
        if enabled and not levels:
            run_script("rc-update", "add", name, "default", check=True)
        elif levels and not enabled:
            run_script("rc-update", "delete", name, *levels, check=True)

    def act(self, verb: Verb, name: str, no_block: bool = False) -> None:
        checked(name)
        if verb == "start" and run_script("rc-service", name, "status").retcode == _CRASHED:
            run_script("rc-service", name, "zap", check=True)  # or it counts as started already
        if verb == "force-reload" and run_script("rc-service", name, "reload").retcode == 0:
            return
        action = "restart" if verb in ("force-reload", "full-restart") else verb
        run_script("rc-service", name, action, check=True)


def _runlevels(name: str) -> list[str]:
    return sorted(link.split("/")[-2] for link in glob(f"/etc/runlevels/*/{checked(name)}"))
