"""The demo's daemons: their config files in a scratch folder, and starting and stopping them."""

import contextlib
import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import saltern
from saltern.config import load_master
from saltern.dialect.dumping import dump_yaml
from saltern.errors import SalternError, how_to_install

SERVERS = {"web1": "web", "web2": "web", "db1": "database", "web3.paris": "web"}
DEVICES = ("router1", "router2")  # the example pillar has the second switched off
CONSOLE_USER = "demo"
NO_CONSOLE = f"For the web console, {how_to_install('api')} and start the demo again."

_HOST = "127.0.0.1"
_MARKER = "saltern-demo"
_PATIENCE = 90


def command_path(name: str) -> str:
    """A command of this installation, whether or not that is on PATH."""
    beside = Path(sys.argv[0]).resolve().with_name(name)
    return str(beside) if beside.exists() else shutil.which(name) or name


class DemoFleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.master = folder / "master"
        self._api_port = 0
        self._started: dict[str, subprocess.Popen[bytes]] = {}

    def start(self) -> None:
        (self.folder / _MARKER).touch()
        for tree in ("states", "pillar"):
            shutil.copytree(_examples() / tree, self.folder / tree)
        top_door, top_link, site_door, site_link, self._api_port = _free_ports(5)
        servers = {"nodegroups": {"servers": list(SERVERS)}, "order_masters": True}
        self._start_master("master", top_door, top_link, servers | _api_settings(self._api_port))
        self._start_master("paris", site_door, site_link, {"syndic_master": f"{_HOST}:{top_door}"})
        self._write("paris", "minion", {"id": "paris", "master": f"{_HOST}:{site_door}"})
        self._start("paris", "syndic")
        for name, role in SERVERS.items():
            door = site_door if name.endswith(".paris") else top_door
            settings = {"id": name, "master": f"{_HOST}:{door}", "grains": {"role": role}}
            self._write(name, "minion", settings)
            self._start(name, "minion")
        for name in DEVICES:
            self._write(name, "proxy", {"master": f"{_HOST}:{top_door}"})
            self._start(name, "proxy", f"--proxyid={name}")

    def start_console(self) -> bool:
        """False without the `api` extra."""
        if not all(map(find_spec, ("starlette", "uvicorn", "prometheus_client"))):
            return False
        self._start("master", "api")
        self.wait_until(lambda: _is_listening(self._api_port), "salt-api")
        return True

    def console_address(self) -> str:
        self._check_folder()
        port = load_master(str(self.master)).rest_cherrypy["port"]
        if not _is_listening(port):
            raise SalternError(f"This demo's salt-api is not running. {NO_CONSOLE}")
        return f"http://{_HOST}:{port}/console/"

    def wait_until(self, condition: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not condition():
            for name, process in self._started.items():
                if process.poll() is not None:
                    said = (self.folder / f"{name}.log").read_text(errors="replace")
                    raise SalternError(f"The demo's {name} stopped: {said.strip()}")
            if time.monotonic() > deadline:
                raise SalternError(f"Gave up waiting for {what} after {_PATIENCE} s")
            time.sleep(0.1)

    def remove(self) -> None:
        """Stop every daemon and delete the folder. It may have been started by another process."""
        self._check_folder()
        for process in self._started.values():
            process.terminate()
        for process in self._started.values():
            process.wait()
        for lock in self.folder.glob("*/var/cache/salt/**/[!.]*.lock"):
            _stop_holder(lock)
        shutil.rmtree(self.folder)

    def _check_folder(self) -> None:
        if not (self.folder / _MARKER).exists():
            raise SalternError(f"{self.folder} is not the folder of a demo")

    def _start_master(self, name: str, door: int, link: int, more: dict[str, Any]) -> None:
        trees = {
            "file_roots": {"base": [str(self.folder / "states")]},
            "pillar_roots": {"base": [str(self.folder / "pillar")]},
        }
        ports = {"interface": _HOST, "ret_port": door, "publish_port": link}
        self._write(name, "master", {"id": name} | ports | trees | more)
        self._start(name, "master")

    def _write(self, name: str, role: str, settings: dict[str, Any]) -> None:
        home = self.folder / name
        home.mkdir(exist_ok=True)
        quick = {} if role == "master" else {"recon_default": 200, "recon_max": 1000}
        text = dump_yaml({"root_dir": str(home)} | settings | quick, default_flow_style=False)
        (home / role).write_text(text)

    def _start(self, name: str, role: str, *arguments: str) -> None:
        label = f"{name}-{role}"
        with open(self.folder / f"{label}.log", "wb") as log:
            self._started[label] = subprocess.Popen(
                [command_path(f"salt-{role}"), "-c", str(self.folder / name), *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )


def _api_settings(port: int) -> dict[str, Any]:
    return {
        "rest_cherrypy": {"host": _HOST, "port": port, "disable_ssl": True},
        "netapi_enable_clients": ["local", "local_async", "runner", "wheel"],
        "external_auth": {"ticket": {CONSOLE_USER: [".*", "@runner", "@wheel"]}},
    }


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0


def _examples() -> Path:
    """A wheel carries them inside the package; a checkout has them at its root."""
    package = Path(saltern.__file__).parent
    return (
        package / "examples" if (package / "examples").is_dir() else package.parents[1] / "examples"
    )


def _free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server((_HOST, 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def _stop_holder(path: Path) -> None:
    """The pid in a daemon's lock file is only believed while the lock is held."""
    with open(path, "r+") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            if (pid := lock.read().strip()).isdecimal():
                os.kill(int(pid), signal.SIGTERM)
                fcntl.lockf(lock, fcntl.LOCK_EX)
