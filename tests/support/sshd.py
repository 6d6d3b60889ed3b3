"""A private sshd on loopback, and a controller whose roster points at it."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

from support.fleet import HOST, Daemon, FleetError, poll, write

SSHD = "/usr/sbin/sshd"
# Outside the virtual environment, so that a host has only the libraries that it is sent.
BARE_PYTHON = os.path.realpath(sys.executable)


def keygen(path, passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def tools_without_python(folder):
    """Make a folder for `PATH` with just what the bootstrap needs."""
    folder.mkdir()
    for name in ("gzip", "head", "id", "ls", "mkdir", "mv", "rm", "tar", "uname", "wc"):
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


class Sshd:
    """It lets root in with the key `login`. Every host is this machine, so mind what states do."""

    def __init__(self, fleet, name="sshd", settings=""):
        self.home, self.port = fleet.root / name, fleet.free_port()
        self.home.mkdir()
        self.login, self.known_hosts = self.home / "login", self.home / "known_hosts"
        write(self.home / "authorized", keygen(self.login))
        write(self.known_hosts, f"[{HOST}]:{self.port} {keygen(self.home / 'hostkey')}")
        config = write(
            self.home / "config",
            f"{settings}\nListenAddress {HOST}:{self.port}\nHostKey {self.home}/hostkey\n"
            f"PidFile none\nAuthorizedKeysFile {self.home}/authorized\nStrictModes no\n"
            "UsePAM no\nPasswordAuthentication no\nPermitRootLogin prohibit-password\n"
            "AcceptEnv *\nSubsystem sftp internal-sftp\n",
        )
        Path("/run/sshd").mkdir(exist_ok=True)
        self.daemon = Daemon(fleet, name, [SSHD, "-D", "-e", "-f", str(config)]).start()
        if not poll(self._is_listening, 30, 0.02):
            raise FleetError(f"sshd did not start: {self.daemon.log()}")

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def options(self, home=None):
        """With a home of its own, the login reads none of the real user's shell files."""
        return [
            f"UserKnownHostsFile={self.known_hosts}",
            f"HostKeyAlias=[{HOST}]:{self.port}",
            "KexAlgorithms=curve25519-sha256",  # the default costs far more CPU
            f"SetEnv=HOME={home or self.home}",
        ]

    def entry(self, **more):
        return {
            "host": HOST,
            "port": self.port,
            "user": "root",
            "priv": str(self.login),
            "python": BARE_PYTHON,
            "thin_dir": str(self.home / "thin"),
            "ssh_options": self.options(),
        } | more


class Controller:
    """A master's config, with no daemon unless a test starts `master`."""

    def __init__(self, fleet, sshd, name="controller", **config):
        self.fleet, self.sshd = fleet, sshd
        config = {"ssh_config_file": "/dev/null"} | config
        self.master = fleet.master(name, config, start=False)

    def roster(self, **hosts):
        entries = {name: self.sshd.entry(**more) for name, more in hosts.items()}
        write(self.master.config_dir / "roster", json.dumps(entries))

    def arguments(self, *args):
        return ["-c", str(self.master.config_dir), "--out=json", *map(str, args)]

    def ssh(self, *args):
        result = self.fleet.cli("salt-ssh", *self.arguments(*args), timeout=170)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    def start(self, *args):
        command = [self.fleet.bin_dir / "salt-ssh", *self.arguments(*args)]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
