"""Installing and starting a minion from what the session runs on, with its key accepted."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from typing import Any

from saltern import __version__
from saltern.config import load_minion
from saltern.errors import CommandError
from saltern.host.files import replace_file
from saltern.host.tools import run_tool
from saltern.link.keys import fingerprint, own_key
from saltern.minion.node import MinionNode
from saltern.ssh.protocol import AcceptKey
from saltern.ssh.remote.folder import Folder

HOME, CONFIG_DIR = "/opt/saltern", "/etc/salt"
_SETTINGS_FILE = f"{CONFIG_DIR}/minion.d/enrolled.conf"
_UNIT_FILE = "/etc/systemd/system/salt-minion.service"
UNIT = """\
[Unit]
Description=Saltern minion
After=network.target

[Service]
ExecStart=/opt/saltern/bin/salt-minion
Restart=on-failure
RestartSec=5
RestartPreventExitStatus=2
KillMode=process

[Install]
WantedBy=multi-user.target
"""
_COMMAND = "#!{python} -I\nfrom saltern.cli.{module} import main\n\nmain()\n"


def enroll(node: MinionNode, folder: Folder, settings: dict[str, Any]) -> dict[str, Any]:
    """Each step that has been done before is passed over, so a second run completes the first."""
    if os.geteuid() != 0:
        raise CommandError("Installing a minion needs root; set the roster's 'sudo'")
    os.umask(0o022)
    settings = settings | {"id": node.config.id}
    _refuse_other_minion(settings)
    key = own_key(load_minion(CONFIG_DIR, id=node.config.id).pki_dir, "minion").public
    node.ask(AcceptKey(key))
    if not os.path.exists(f"{HOME}/bin/salt-minion"):
        _install(folder)
    os.makedirs(os.path.dirname(_SETTINGS_FILE), exist_ok=True)
    settings |= {"grains": node.config.grains} if node.config.grains else {}
    replace_file(
        _SETTINGS_FILE, f"{json.dumps(settings, indent=2, default=str)}\n".encode(), mode=0o600
    )
    return {"installed": os.path.realpath(HOME), "key": fingerprint(key), "service": _start()}


def _refuse_other_minion(settings: dict[str, Any]) -> None:
    present = load_minion(CONFIG_DIR, minion_id_caching=False).raw
    for name in ("id", "master"):
        if present.get(name, settings[name]) != settings[name]:
            raise CommandError(
                f"{CONFIG_DIR} already sets {name} to {present[name]!r}. Remove that to enrol it"
            )
    if (other := shutil.which("salt-minion")) and not os.path.exists(f"{HOME}/bin/salt-minion"):
        raise CommandError(f"It has a minion already, {other}. Remove that to enrol it")
    if os.path.exists(HOME) and not os.path.exists(f"{HOME}/bin/salt-minion"):
        raise CommandError(f"{HOME} exists, and holds no minion")


def _install(folder: Folder) -> None:
    """The link is made last, so it never leads to half an installation."""
    home = f"{HOME}-{__version__}-{os.path.basename(folder.code)[-8:]}"
    shutil.rmtree(home, ignore_errors=True)
    if os.path.basename(folder.libraries).startswith("bundle-"):
        shutil.copytree(folder.libraries, home, symlinks=True, ignore=_ignore_proofs)
        packages = sysconfig.get_path("purelib", "venv", {"base": f"{home}/python"})
        shutil.rmtree(f"{packages}/saltern")
    else:
        venv.create(home, symlinks=True)
        packages = sysconfig.get_path("purelib", "venv", {"base": home})
        shutil.copytree(folder.libraries, packages, ignore=_ignore_proofs, dirs_exist_ok=True)
        for name in ("salt-minion", "salt-call"):
            text = _COMMAND.format(python=f"{home}/bin/python", module=name.replace("-", "_"))
            replace_file(f"{home}/bin/{name}", text.encode(), mode=0o755)
    shutil.copytree(f"{folder.code}/saltern", f"{packages}/saltern")
    run_tool(sys.executable, "-I", "-m", "compileall", "-q", f"{packages}/saltern")
    os.symlink(os.path.basename(home), HOME)


_ignore_proofs = shutil.ignore_patterns("works-*")


def _start() -> str:
    if os.path.isdir("/run/systemd/system"):
        if not os.path.exists(_UNIT_FILE):
            replace_file(_UNIT_FILE, UNIT.encode(), mode=0o644)
        run_tool("systemctl", "daemon-reload")
        run_tool("systemctl", "enable", "salt-minion")
        run_tool("systemctl", "restart", "salt-minion")
        return "systemd runs salt-minion.service"
    done = subprocess.run([f"{HOME}/bin/salt-minion", "-d"], capture_output=True, text=True)
    if done.returncode and "already running" not in done.stderr:
        raise CommandError(f"The minion did not start: {done.stderr.strip()}")
    return f"Running. There is no systemd, so have {HOME}/bin/salt-minion -d run at boot"
