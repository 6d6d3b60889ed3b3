"""Keys: the controller's own in a host's `authorized_keys`, and a new minion's on the master."""

import contextlib
import os
import subprocess
from shlex import quote
from typing import Any

from saltern.config import MasterConfig
from saltern.errors import ConfigError, NotPermittedError
from saltern.ssh.causes import HostError
from saltern.ssh.openssh import own_key_path
from saltern.ssh.roster.entry import Host
from saltern.ssh.shell import Shell

_AUTHORIZE = """
umask 077
mkdir -p "$HOME/.ssh"
file=$HOME/.ssh/authorized_keys
grep -v '^ *#' "$file" 2>/dev/null | grep -qF -- {key} && exit
[ -s "$file" ] && [ -n "$(tail -c 1 "$file")" ] && echo >>"$file"
printf '%s\\n' {line} >>"$file"
restorecon -R "$HOME/.ssh" 2>/dev/null || :
"""


def make_own_key(config: MasterConfig) -> None:
    if not os.path.exists(path := own_key_path(config)):
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        command = ["ssh-keygen", "-q", "-t", "rsa", "-N", "", "-C", "salt-ssh", "-f", path]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode:
            raise ConfigError(f"Cannot make the key {path}: {done.stderr.strip()}")


def deploy_key(shell: Shell, host: Host, config: MasterConfig) -> None:
    path = f"{host.priv or own_key_path(config)}.pub"
    try:
        with open(path, errors="replace") as file:
            line = file.readline().strip()
    except OSError as error:
        raise HostError(f"--key-deploy cannot read {path}: {error.strerror}.") from None
    if len(line.split()) < 2 or "PRIVATE" in line:
        raise HostError(f"{path} does not hold a public key.")
    script = _AUTHORIZE.format(key=quote(line.split()[1]), line=quote(line))
    shell.run(script, "Cannot add the key to authorized_keys.")


def minion_settings(config: MasterConfig, address: str) -> dict[str, Any]:
    """What a new minion needs to find this master, and to trust no other."""
    from saltern.link.address import parse_addresses
    from saltern.link.keys import find_own_key, fingerprint

    parse_addresses(address, config.ret_port)
    if not (key := find_own_key(config.pki_dir, "master")):
        raise ConfigError(f"{config.pki_dir} holds no master's key. Enrol from a master's host")
    finger = fingerprint(key.public)
    return {"master": address, "master_port": config.ret_port, "master_finger": finger}


def accept_key(config: MasterConfig, minion: str, key: bytes) -> None:
    from saltern.client.master import MasterClient, MasterDownError
    from saltern.messages.operator import ReloadKeys
    from saltern.store.keys import KeyRecord, KeyStore

    store = KeyStore.of(config)
    with contextlib.closing(store.db):
        known = store.by_key(key)
        if len(key) != 32 or (known and (known.id != minion or known.standing == "rejected")):
            raise NotPermittedError("Its key is malformed, rejected or another minion's")
        if known and known.standing == "accepted":
            return
        if any(record.standing in ("accepted", "rejected") for record in store.by_id(minion)):
            raise NotPermittedError(f"The master has another key for {minion}; see salt-key -d")
        store.save(KeyRecord(key, minion, "accepted"))
        store.db.commit()
    with contextlib.suppress(MasterDownError):  # it reads the store when it starts
        MasterClient(config).ask(ReloadKeys())
