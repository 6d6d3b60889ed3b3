"""The command line of the system's `ssh`, and passing it passwords out of sight."""

import contextlib
import math
import os
import subprocess
from collections.abc import Iterator

from saltern.config import MasterConfig
from saltern.ssh.roster.entry import Host

_USUAL_KEYS = ("id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk")
_MOST_PROMPTS = 8
# `read` and `printf` are built in, so no process has the password among its arguments.
_ASKPASS = """#!/bin/sh
case $1 in
    *"(yes/no"*) echo no; exit ;;
    "Enter passphrase for key"*) kind=priv_passwd ;;
    *) kind=passwd ;;
esac
IFS= read -r answer <"${0%/*}/$kind" && printf '%s\\n' "$answer"
"""


def own_key_path(config: MasterConfig) -> str:
    """Where Salt keeps the key that it logs in with, and `--key-deploy` makes one."""
    return os.path.join(config.pki_dir, "ssh", "salt-ssh.rsa")


def ssh_command(host: Host, config: MasterConfig) -> list[str]:
    """Of two values for an option OpenSSH takes the first, so the user's come before these."""
    options = [*host.ssh_options, *_host_key_options(config), *_login_options(host, config)]
    options += [f"ConnectTimeout={math.ceil(host.timeout)}", "LogLevel=INFO", "RemoteCommand=none"]
    if config.ssh_keepalive:
        options.append(f"ServerAliveInterval={config.ssh_keepalive_interval}")
        options.append(f"ServerAliveCountMax={config.ssh_keepalive_count_max}")
    words = ["-tt" if host.tty else "-T", "-e", "none", *(f"-o{option}" for option in options)]
    words += [f"-p{host.port}"] if host.port else []
    words += [f"-R{each.strip()}" for each in host.remote_port_forwards.split(",") if each.strip()]
    file = os.path.expanduser(config.ssh_config_file)
    user = host.user or _user_by_default(host, words, file)
    words += [f"-l{user}"] if user else []
    return ["ssh", *([f"-F{file}"] if file else []), *words, "--", host.host]


def _host_key_options(config: MasterConfig) -> list[str]:
    """With neither flag the user's OpenSSH config decides, and its default refuses a new key."""
    if config.no_host_keys:
        return ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"]
    return ["StrictHostKeyChecking=accept-new"] if config.ignore_host_keys else []


def _login_options(host: Host, config: MasterConfig) -> list[str]:
    keys = [host.priv] if host.priv else []
    if not keys and os.access(own_key_path(config), os.R_OK):
        # Naming a key stops OpenSSH from trying the usual ones.
        usual = (os.path.expanduser(f"~/.ssh/{name}") for name in _USUAL_KEYS)
        keys = [own_key_path(config), *filter(os.path.exists, usual)]
    options = [f"IdentityFile={_quoted(key.replace('%', '%%'))}" for key in keys]
    options += ["IdentitiesOnly=yes"] if host.identities_only else []
    if not (host.passwd or host.priv_passwd):
        return [*options, "BatchMode=yes"]
    options += [] if host.passwd else ["PreferredAuthentications=publickey"]
    return [*options, "BatchMode=no", "NumberOfPasswordPrompts=1"]


def _user_by_default(host: Host, words: list[str], file: str) -> str:
    """Salt logs in as root, but a `User` in OpenSSH's config should still count."""
    if not host.default_user or "@" in host.host or (host.default_user, os.getuid()) == ("root", 0):
        return ""
    import tempfile

    files = [os.path.abspath(file)] if file else ["~/.ssh/config", "/etc/ssh/ssh_config"]
    with tempfile.NamedTemporaryFile("w") as wrapper:
        wrapper.writelines(f"Include {_quoted(each)}\n" for each in files)
        wrapper.write(f"Host *\nUser {host.default_user}\n")
        wrapper.flush()
        query = ["ssh", "-G", f"-F{wrapper.name}", *words, "--", host.host]
        lines = subprocess.run(query, capture_output=True, text=True, errors="replace").stdout
    users = (line[5:] for line in lines.splitlines() if line.startswith("user "))
    return next(users, host.default_user)


def _quoted(path: str) -> str:
    return '"' + path.replace("\\", "\\\\").replace('"', '\\"') + '"'


@contextlib.contextmanager
def password_environment(host: Host, folder: str) -> Iterator[dict[str, str]]:
    """Variables that make `ssh` read its passwords from named pipes, so none is on the disk."""
    if not (host.passwd or host.priv_passwd):
        yield {}
        return
    import tempfile

    os.makedirs(folder, 0o700, exist_ok=True)
    with contextlib.ExitStack() as stack:
        private = stack.enter_context(tempfile.TemporaryDirectory(dir=folder))
        for kind in ("passwd", "priv_passwd"):
            os.mkfifo(path := os.path.join(private, kind), 0o600)
            stack.callback(os.close, pipe := os.open(path, os.O_RDWR | os.O_NONBLOCK))
            os.write(pipe, os.fsencode(f"{getattr(host, kind)}\n") * _MOST_PROMPTS)
        program = os.path.join(private, "askpass")
        with open(os.open(program, os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
            file.write(_ASKPASS)
        # Before release 8.4, OpenSSH uses the program only if there is a display.
        display = os.environ.get("DISPLAY", ":none")
        yield {"SSH_ASKPASS": program, "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": display}
