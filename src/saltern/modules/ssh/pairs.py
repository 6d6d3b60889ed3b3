"""The key pairs of this host and of its users."""

import os
import re
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import CommandError
from saltern.modules.ssh.keys import KeyFile
from saltern.modules.user.asking import list_users
from saltern.registry import Context, execution
from saltern.registry.types import absolute

_USUAL_NAMES = ("id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_OPENSSH_WITHOUT_CIPHER = "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU"  # "openssh-key-v1", "none" in base64


@execution("ssh.host_keys", effect="reads")
def host_keys(
    ctx: Context, keydir: str = "/etc/ssh", private: bool = True, certs: bool = True
) -> dict[str, str]:
    """Give this host's keys by type. The private ones are among them unless `private` is off.

    Example: salt '*' ssh.host_keys private=False
    """
    keys = {}
    for name in sorted(os.listdir(absolute(keydir))):
        found = re.fullmatch(r"ssh_host_(.+)_key((-cert)?\.pub)?", name)
        if found and (private or found[2]) and (certs or not found[3]):
            text = KeyFile(None, os.path.join(absolute(keydir), name)).read()
            keys[found[1] + (found[2] or "")] = text.strip()
    return keys


@execution("ssh.user_keys", effect="reads")
def user_keys(
    ctx: Context, user: Any = None, pubfile: Any = None, prvfile: Any = None
) -> dict[str, dict[str, str]]:
    """Give the keys in users' ~/.ssh. `pubfile` and `prvfile` name one file, or are False for none.

    Example: salt '*' ssh.user_keys deploy prvfile=False
    """
    names = [*_choose(pubfile, ".pub"), *_choose(prvfile, "")]
    keys: dict[str, dict[str, str]] = {}
    for owner in map(str, as_list(user) or list_users(ctx)):
        for name in names:
            if text := KeyFile(owner, os.path.join(".ssh", name)).read():
                keys.setdefault(owner, {})[os.path.basename(name)] = text.strip()
    return keys


@execution("ssh.key_is_encrypted", effect="reads")
def key_is_encrypted(ctx: Context, key: str) -> bool:
    """Tell whether a private key's file needs a passphrase.

    Example: salt '*' ssh.key_is_encrypted /root/.ssh/id_ed25519
    """
    text = ctx.host.read_bytes(absolute(key)).decode(errors="replace")
    if not (found := re.search(r"-----BEGIN ([\w ]*)PRIVATE KEY-----(.*)", text, re.DOTALL)):
        raise CommandError(f"{key} is not a private key")
    if found[1] == "OPENSSH ":
        return not "".join(found[2].split()).startswith(_OPENSSH_WITHOUT_CIPHER)
    return "ENCRYPTED" in found[1] or "Proc-Type: 4,ENCRYPTED" in found[2]


def _choose(choice: Any, suffix: str) -> list[str]:
    if choice is False:
        return []
    return [str(choice)] if choice else [name + suffix for name in _USUAL_NAMES]
