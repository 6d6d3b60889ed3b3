"""The keys by which ssh recognises hosts."""

from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_word
from saltern.host.tools import run_tool
from saltern.logs import Log
from saltern.modules.file.edits.text import terminated
from saltern.modules.ssh.keys import KeyFile, has_fingerprint, is_key, key_type
from saltern.modules.ssh.known_text import (
    HostKey,
    hashed,
    host_label,
    keys_of,
    parse_host_keys,
    with_names_hashed,
    without_host,
)
from saltern.registry import ArgumentGroup, Context, execution

log = Log(__name__)

Entries = list[dict[str, str]] | None


class Trust(ArgumentGroup, frozen=True, kw_only=True):
    """Which key a host should have, and how it is stored."""

    fingerprint: str | None = None
    key: str | None = None
    port: int | None = None
    enc: str | None = None
    hash_known_hosts: bool = True
    timeout: int = 5
    fingerprint_hash_type: str | None = None

    def accepts(self, key: str) -> bool:
        if self.key and key != self.key.strip():
            return False
        if not self.fingerprint or self.has_placeholder:
            return True
        return is_key(key) and has_fingerprint(key, self.fingerprint, self.fingerprint_hash_type)

    def host_key(self, label: str) -> HostKey | None:
        """The key that the user supplied, if any."""
        if not self.key:
            return None
        if not self.enc:
            raise ArgumentError('Required argument "enc" if using "key" argument.')
        key = self.key.strip()
        if key.split() != [key] or not key.isprintable():
            raise ArgumentError("Invalid public ssh key: it must be one word")
        if not self.accepts(key):
            raise ArgumentError("The key does not have the fingerprint that is given with it")
        return HostKey(label, key_type(self.enc), key)

    def has_all(self, stored: list[HostKey], offered: list[HostKey]) -> bool:
        """Whether just what a host offers is stored. With `enc`, other types do not count."""
        types = {each.enc for each in offered}
        held = {each.key for each in stored if not self.enc or each.enc in types}
        return held == {each.key for each in offered}

    @property
    def has_placeholder(self) -> bool:
        """Whether `key` is a mere word, as in example pillar. ssh passes over such a line."""
        return bool(self.key and not is_key(self.key.strip()))


class KnownHost(Struct, frozen=True):
    """One host's place in one file."""

    file: KeyFile
    hostname: str
    trust: Trust

    @property
    def label(self) -> str:
        return host_label(self.hostname, self.trust.port)

    def stored(self) -> list[HostKey]:
        return keys_of(self.file.read(), self.label)

    def describe(self, keys: list[HostKey]) -> Entries:
        return [each.describe(self.trust.fingerprint_hash_type) for each in keys] or None

    def is_current(self) -> bool:
        """With neither a key nor a fingerprint to go by, this asks the host."""
        stored = self.stored()
        if self.trust.host_key(self.label) or self.trust.fingerprint:
            return any(self.trust.accepts(each.key) for each in stored)
        return bool(stored) and self.trust.has_all(stored, self.scan())

    def scan(self) -> list[HostKey]:
        """The host's keys. A fingerprint vouches for one of them, so the others are left out."""
        trust = self.trust
        types = ["-t", one_word(trust.enc, "key type")] if trust.enc else []
        options = [*types, "-p", trust.port or 22, "-T", trust.timeout]
        host = one_word(self.hostname, "host name", "/")  # ssh-keyscan would sweep a network
        done = run_tool("ssh-keyscan", *options, "--", host, check=False)
        offered = sorted(parse_host_keys(done.stdout), key=lambda each: each.enc)
        if not offered:
            raise CommandError(f"Unable to receive remote host keys\n{done.stderr}".strip())
        if keys := [HostKey(self.label, k.enc, k.key) for k in offered if trust.accepts(k.key)]:
            return keys
        raise CommandError(f"None of the keys of {host} has the fingerprint {trust.fingerprint}")

    def store(self, ctx: Context) -> dict[str, Any]:
        """Replace the host's keys (those of one type, if `enc` is given), and report both."""
        given = self.trust.host_key(self.label)
        new = [given] if given else self.scan()  # before the lock, as a host may be slow to answer
        lines = "".join(each.line() for each in new)
        lines = with_names_hashed(lines) if self.trust.hash_known_hosts else lines
        with self.file.locked(ctx) as text:
            old = keys_of(text, self.label)
            kept = text
            for enc in {each.enc for each in new} if self.trust.enc else [None]:
                kept = without_host(kept, self.label, enc)
            self.file.write(ctx, terminated(kept) + lines)
        if given:
            shown = {"hostname": self.hostname, "enc": given.enc, "key": given.key}
            port = {} if self.trust.port in (None, 22) else {"port": self.trust.port}
            return {"old": self.describe(old), "new": [shown | port]}
        return {"old": self.describe(old), "new": self.describe(parse_host_keys(lines))}


def known_hosts_file(user: str | None, config: str | None) -> KeyFile:
    return KeyFile(user, config or (".ssh/known_hosts" if user else "/etc/ssh/ssh_known_hosts"))


@execution("ssh.get_known_host_entries", effect="reads")
def get_known_host_entries(
    ctx: Context,
    user: str | None,
    hostname: str,
    config: str | None = None,
    port: int | None = None,
    fingerprint_hash_type: str | None = None,
) -> Entries:
    """List the keys that a user has stored for a host; None if there are none.

    Example: salt '*' ssh.get_known_host_entries deploy git.example.com
    """
    trust = Trust(port=port, fingerprint_hash_type=fingerprint_hash_type)
    host = KnownHost(known_hosts_file(user, config), hostname, trust)
    return host.describe(host.stored())


@execution("ssh.recv_known_host_entries", effect="reads")
def recv_known_host_entries(
    ctx: Context,
    hostname: str,
    enc: str | None = None,
    port: int | None = None,
    hash_known_hosts: bool = True,
    timeout: int = 5,
    fingerprint_hash_type: str | None = None,
) -> Entries:
    """Ask a host for its public keys; None if it gives none.

    Example: salt '*' ssh.recv_known_host_entries git.example.com enc=ed25519
    """
    trust = Trust(port=port, enc=enc, timeout=timeout, fingerprint_hash_type=fingerprint_hash_type)
    host = KnownHost(known_hosts_file(None, None), hostname, trust)
    try:
        keys = host.scan()
    except CommandError as error:
        log.warning("%s: %s", hostname, error)
        return None
    if hash_known_hosts:
        keys = [HostKey(hashed(each.hostname), each.enc, each.key) for each in keys]
    return host.describe(keys)


@execution("ssh.check_known_host", effect="reads")
def check_known_host(
    ctx: Context, user: str | None = None, hostname: str = "", *, trust: Trust, config: str = ""
) -> str:
    """Tell what trusting a `key` or `fingerprint` would take: "add", "update" or "exists".

    Example: salt '*' ssh.check_known_host deploy git.example.com key=AAAAC3Nz...
    """
    stored = KnownHost(known_hosts_file(user, config), hostname, trust).stored()
    if any(trust.accepts(each.key) for each in stored):
        return "exists"
    return "update" if stored else "add"


@execution("ssh.set_known_host", effect="writes")
def set_known_host(
    ctx: Context, user: str | None = None, hostname: str = "", *, trust: Trust, config: str = ""
) -> dict[str, Any]:
    """Store a host's key for a user, or for all. The arguments are ssh_known_hosts.present's.

    Example: salt '*' ssh.set_known_host deploy git.example.com fingerprint=SHA256:uNiVztks...
    """
    host = KnownHost(known_hosts_file(user, config), hostname, trust)
    if host.is_current():
        return {"status": "exists", "keys": [each.key for each in host.stored()]}
    return {"status": "updated", **host.store(ctx)}


@execution("ssh.rm_known_host", effect="writes")
def rm_known_host(
    ctx: Context,
    user: str | None = None,
    hostname: str = "",
    config: str | None = None,
    port: int | None = None,
) -> dict[str, str]:
    """Forget a host's keys.

    Example: salt '*' ssh.rm_known_host deploy git.example.com
    """
    host = KnownHost(known_hosts_file(user, config), hostname, Trust(port=port))
    with host.file.locked(ctx) as text:
        if not keys_of(text, host.label):
            return {"status": "removed", "comment": f"{hostname} not found in {host.file.config}"}
        host.file.write(ctx, without_host(text, host.label))
    return {"status": "removed", "comment": f"{hostname} removed from {host.file.config}"}


@execution("ssh.hash_known_hosts", effect="writes")
def hash_known_hosts(
    ctx: Context, user: str | None = None, config: str | None = None
) -> dict[str, str]:
    """Replace the host names in a known_hosts file with their hashes.

    Example: salt '*' ssh.hash_known_hosts deploy
    """
    file = known_hosts_file(user, config)
    with file.locked(ctx) as text:
        if (new := with_names_hashed(text)) != text:
            file.write(ctx, new)
    return {"status": "updated", "comment": f"The names in {file.config} are hashed"}
