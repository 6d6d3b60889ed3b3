"""A roster from an Ansible inventory of any kind, which `ansible-inventory` reads."""

import json
import os
import subprocess
from typing import Any

from saltern.config import MasterConfig
from saltern.errors import ConfigError
from saltern.ssh.roster import Roster, roster_path

# Of two that give the same key, the later wins, as in Ansible.
_KEYS = {
    "ansible_host": "host",
    "ansible_ssh_host": "host",
    "ansible_port": "port",
    "ansible_ssh_port": "port",
    "ansible_user": "user",
    "ansible_ssh_user": "user",
    "ansible_password": "passwd",
    "ansible_ssh_pass": "passwd",
    "ansible_private_key_file": "priv",
    "ansible_ssh_private_key_file": "priv",
    "ansible_become": "sudo",
    "ansible_become_user": "sudo_user",
    "ansible_become_password": "sudo_passwd",
    "ansible_become_pass": "sudo_passwd",
    "ansible_sudo_pass": "sudo_passwd",
}


def load(config: MasterConfig, target: object) -> Roster:
    inventory = _inventory(roster_path(config))
    variables = inventory.pop("_meta", {}).get("hostvars", {})
    groups = {name: _members(inventory, name) for name in inventory}
    entries = {name: _entry(variables.get(name, {})) for name in groups.get("all", ())}
    return Roster(entries, groups)


def _inventory(path: str) -> dict[str, Any]:
    try:
        done = subprocess.run(
            ["ansible-inventory", "--inventory", path, "--list"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=os.environ | {"ANSIBLE_INVENTORY_UNPARSED_FAILED": "1"},
        )
    except FileNotFoundError:
        raise ConfigError("The ansible roster needs ansible-inventory, of ansible-core") from None
    if done.returncode:
        problem = done.stderr.decode(errors="replace").strip()[-1000:]
        raise ConfigError(f"ansible-inventory cannot read {path}: {problem}")
    # Text that Ansible would not render as a template comes wrapped.
    inventory: dict[str, Any] = json.loads(
        done.stdout, object_hook=lambda value: value.get("__ansible_unsafe", value)
    )
    return inventory


def _members(inventory: dict[str, Any], name: str) -> list[str]:
    group = inventory.get(name, {})
    below = [host for child in group.get("children", ()) for host in _members(inventory, child)]
    return list(dict.fromkeys([*group.get("hosts", ()), *below]))


def _entry(variables: dict[str, Any]) -> dict[str, Any]:
    entry = {key: variables[name] for name, key in _KEYS.items() if name in variables}
    if "sudo" in entry:
        entry["sudo"] = str(entry["sudo"]).lower() in ("true", "yes", "on", "1")
    elif "ansible_sudo_pass" in variables:
        entry["sudo"] = True
    others = {name: value for name, value in variables.items() if not name.startswith("ansible_")}
    return entry | {"default_user": "", "minion_opts": others}
