"""The minion's own process, and the minions that a master on this host knows."""

import os
from contextlib import closing
from typing import Any

from saltern.config import load_master
from saltern.errors import CommandError
from saltern.host.tools import run_tool
from saltern.registry import Context, execution

_SERVICE = "salt-minion"
_TIMED_OUT = 75  # EX_TEMPFAIL


@execution("minion.list", effect="reads")
def list_(ctx: Context) -> dict[str, list[str]]:
    """List the ids whose keys the master on this host holds, by section, as `salt-key` does.

    The master's `pki_dir` is taken to be `master`, beside the minion's. Without one, all the
    sections are empty.

    Example: salt master01 minion.list
    """
    from saltern.store.keys import SECTIONS, KeyStore
    from saltern.store.shared import shared_database

    parent, name = os.path.split(ctx.config.pki_dir.rstrip("/"))
    pki_dir = os.path.join(parent, name.replace("minion", "master"))
    config_dir = os.path.dirname(ctx.config.conf_file)
    has_master = config_dir and os.path.isdir(pki_dir)
    shared = shared_database(load_master(config_dir)) if has_master else None
    if not shared and not os.path.exists(os.path.join(pki_dir, "keys.db")):
        # Salt's master, which this host may still run, keeps a file for each key.
        return {section: _files(os.path.join(pki_dir, section)) for section in SECTIONS.values()}
    store = KeyStore(pki_dir, shared)
    with closing(store.db):
        records = store.all()
    return {
        section: sorted({each.id for each in records if each.standing == standing}, key=str.lower)
        for standing, section in SECTIONS.items()
    }


def _files(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted((name for name in names if not name.startswith(".")), key=str.lower)


@execution("minion.kill", effect="writes")
def kill(ctx: Context, timeout: float = 15) -> dict[str, Any]:
    """Stop the minion that runs this job, and wait up to `timeout` seconds for it to exit.

    Example: salt web01 minion.kill
    """
    import psutil

    pid = ctx.grains.get("pid")
    if not pid or pid == os.getpid():
        raise CommandError("This job does not run under a minion, so there is none to stop")
    try:
        process = psutil.Process(pid)
        process.terminate()
        process.wait(timeout)
    except psutil.TimeoutExpired:
        comment = ["Timed out waiting for minion to exit"]
        return {"killed": None, "retcode": _TIMED_OUT, "comment": comment}
    except psutil.Error as error:
        raise CommandError(f"Cannot stop the minion: {error}") from None
    return {"killed": pid, "retcode": 0}


@execution("minion.restart", effect="writes")
def restart(
    ctx: Context,
    systemd: bool = True,
    win_service: bool = True,
    schedule_retry: bool = False,
    retry_delay: int = 180,
) -> dict[str, Any]:
    """Restart the minion's service or, if `minion_restart_command` is set, stop it and run that.

    With `schedule_retry`, systemd starts the service after `retry_delay` seconds if it is down.
    `systemd` and `win_service` have no effect: the host's service manager is always asked.

    Example: salt web01 minion.restart
    """
    result: dict[str, Any] = {"killed": None, "restart": {}, "service_restart": {}, "retcode": 0}
    if command := ctx.call("config.option", "minion_restart_command"):
        result |= kill(ctx)
        if not result["retcode"]:
            done = ctx.call("cmd.run_all", command)
            said = {stream: done[stream] for stream in ("stdout", "stderr")}
            result |= {"restart": said, "retcode": done["retcode"]}
        return result
    if schedule_retry:
        run_tool("systemd-run", f"--on-active={retry_delay}", "systemctl", "start", _SERVICE)
        result["service_restart"]["schedule_retry"] = {"delay": retry_delay}
    if not ctx.call("service.restart", _SERVICE, no_block=True):
        raise CommandError(f"Failed to restart {_SERVICE} service")
    result["service_restart"]["result"] = True
    return result | {"comment": ["Service restart successful"]}
