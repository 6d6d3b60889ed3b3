"""Public keys, and where a user's files of them are."""

import os
import re
from binascii import a2b_base64, b2a_base64
from collections.abc import Iterator
from contextlib import contextmanager

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line
from saltern.modules.ssh.userfile import UserFile
from saltern.modules.user.records import find_user, require_user
from saltern.registry import Context

KEY_TYPE = r"(?:sk-)?(?:ssh-|ecdsa-|rsa-sha2-)[\w@.-]+"
_SHORT_TYPES = {
    **dict.fromkeys(("r", "rsa"), "ssh-rsa"),
    **dict.fromkeys(("d", "dsa", "dss"), "ssh-dss"),
    **dict.fromkeys(("e", "ecdsa"), "ecdsa-sha2-nistp256"),
    "ed25519": "ssh-ed25519",
}


def key_type(enc: str) -> str:
    full = _SHORT_TYPES.get(enc, enc)
    if not re.fullmatch(KEY_TYPE, full):
        raise ArgumentError(f"Incorrect encryption key type {enc!r}.")
    return full


def is_key(key: str) -> bool:
    try:
        return bool(a2b_base64(key, strict_mode=True))
    except ValueError:
        return False


def require_key(key: str) -> str:
    if not is_key(key):
        raise ArgumentError("Invalid public ssh key: it must be one word of base64")
    return key


def fingerprint_of(key: str, hash_type: str | None = None) -> str:
    """In Salt's form: pairs of hex digits between colons."""
    import hashlib

    try:
        return hashlib.new((hash_type or "sha256").lower(), a2b_base64(key)).digest().hex(":")
    except (ValueError, TypeError):
        raise ArgumentError(f"The fingerprint_hash_type {hash_type} is not supported.") from None


def has_fingerprint(key: str, fingerprint: str, hash_type: str | None) -> bool:
    """Accept Salt's form, and the two that OpenSSH prints."""
    if fingerprint.startswith("SHA256:"):
        digest = bytes.fromhex(fingerprint_of(key).replace(":", ""))
        return fingerprint.rstrip("=") == "SHA256:" + b2a_base64(digest).decode().rstrip("=\n")
    if fingerprint.startswith("MD5:"):
        fingerprint, hash_type = fingerprint.removeprefix("MD5:"), "md5"
    return fingerprint.lower() == fingerprint_of(key, hash_type)


class KeyFile:
    """`config` is absolute, or lies in the user's home. It may hold sshd's %h, %u and %U."""

    def __init__(self, user: str | None, config: str) -> None:
        if not user and not os.path.isabs(config):
            raise ArgumentError('If not specifying a "user", specify an absolute "config".')
        self._user, self.config = user, one_line(config, "config")

    def read(self) -> str:
        """A user who does not exist has no keys; an earlier state may be about to add them."""
        return "" if self._lacks_user() else self._locate().read()

    @contextmanager
    def locked(self, ctx: Context) -> Iterator[str]:
        """Yield the text of a file that is about to be written, so that no other edit is lost."""
        paths = [] if self._lacks_user() else [os.path.realpath(self._locate().path)]
        with ctx.applier.hold(*paths):
            yield self.read()

    def write(self, ctx: Context, text: str) -> None:
        file = self._locate()
        home = require_user(self._user).pw_dir if self._user else "/"
        if file.path.startswith(os.path.join(home, "")) and not os.path.isdir(home):
            raise CommandError(f"Cannot write {file.path}: the home {home} does not exist")
        file.write(ctx, text)

    def _lacks_user(self) -> bool:
        return bool(self._user and not find_user(self._user))

    def _locate(self) -> UserFile:
        if not self._user:
            return UserFile(self.config, None)
        owner = require_user(self._user)
        tokens = {"%%": "%", "%h": owner.pw_dir, "%u": owner.pw_name, "%U": str(owner.pw_uid)}
        if unknown := set(re.findall("%.?", self.config)) - tokens.keys():
            raise ArgumentError(f"Unknown token {min(unknown)} in {self.config}")
        path = re.sub("%.", lambda token: tokens[token[0]], self.config)
        return UserFile(os.path.join("/", owner.pw_dir, path), owner)
