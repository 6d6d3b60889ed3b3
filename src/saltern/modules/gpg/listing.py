"""Describing keys."""

import os
import re
import time
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import unquote

from saltern.errors import CommandError
from saltern.modules.gpg.program import Keychain, complaint, read_input
from saltern.registry import Context, execution

Key = dict[str, Any]

KEYSERVER = "keys.openpgp.org"
TRUST_WORDS = {
    "e": "Expired",
    "n": "Not Trusted",
    "m": "Marginally Trusted",
    "f": "Fully Trusted",
    "u": "Ultimately Trusted",
    "r": "Revoked",
}


@execution("gpg.list_keys", effect="reads")
def list_keys(ctx: Context, keychain: Keychain) -> list[Key]:
    """Describe the public keys.

    Example: salt web01 gpg.list_keys user=ada
    """
    return _list(ctx, keychain, "--list-keys", "--no-autostart")


@execution("gpg.list_secret_keys", effect="reads")
def list_secret_keys(ctx: Context, keychain: Keychain) -> list[Key]:
    """Describe the keys whose secret part is here.

    Example: salt web01 gpg.list_secret_keys user=ada
    """
    return _list(ctx, keychain, "--list-secret-keys")


@execution("gpg.get_key", effect="reads")
def get_key(
    ctx: Context, keyid: str | None = None, fingerprint: str | None = None, *, keychain: Keychain
) -> Key | bool:
    """Describe one public key; False if it is not here.

    Example: salt web01 gpg.get_key 3FAD9F1E3FAD9F1E
    """
    return find_key(list_keys(ctx, keychain), fingerprint or keyid) or False


@execution("gpg.get_secret_key", effect="reads")
def get_secret_key(
    ctx: Context, keyid: str | None = None, fingerprint: str | None = None, *, keychain: Keychain
) -> Key | bool:
    """Do as `gpg.get_key`, for a secret key.

    Example: salt web01 gpg.get_secret_key 3FAD9F1E3FAD9F1E
    """
    return find_key(list_secret_keys(ctx, keychain), fingerprint or keyid) or False


@execution("gpg.read_key", effect="reads")
def read_key(
    ctx: Context,
    path: str | None = None,
    text: Any = None,
    fingerprint: str | None = None,
    keyid: str | None = None,
    user: str | None = None,
    gnupghome: str | None = None,
) -> list[Key]:
    """Describe the keys in a file or text, or the one that is named. No keychain is used.

    Example: salt web01 gpg.read_key /tmp/vendor.asc
    """
    data, name = read_input(text, path), fingerprint or keyid
    with TemporaryDirectory() as home:
        done = Keychain(gnupghome=home).run(
            ctx, "--no-autostart", "--with-colons", "--show-keys", data=data
        )
    return [key for key in _parse(done.stdout) if not name or find_key([key], name)]


@execution("gpg.search_keys", effect="writes")
def search_keys(
    ctx: Context, text: str, keyserver: str | None = None, *, keychain: Keychain
) -> list[Key]:
    """Search a key server, by default keys.openpgp.org.

    Example: salt web01 gpg.search_keys ada@example.com
    """
    server = f"--keyserver={keyserver or KEYSERVER}"
    done = keychain.run(ctx, server, "--with-colons", "--search-keys", "--", text)
    if done.retcode and not re.search("not found|No data", done.stderr):
        raise CommandError(complaint(done))
    keys: list[Key] = []
    for kind, *fields in (line.split(":") + [""] * 5 for line in done.stdout.splitlines()):
        if kind == "pub":
            keys.append({"keyid": fields[0], "uids": []} | _facts(*fields[2:5]))
        elif kind == "uid" and keys:
            keys[-1]["uids"].append(unquote(fields[0]))
    return keys


def find_key(keys: list[Key], name: str | None) -> Key | None:
    """`name` is a fingerprint, or a long or short key ID."""
    digits = str(name).upper().replace(" ", "").removeprefix("0X")
    return next(
        (key for key in keys if digits in (key["fingerprint"], key["keyid"], key["keyid"][8:])),
        None,
    )


def _list(ctx: Context, keychain: Keychain, *command: str) -> list[Key]:
    """Left to itself, gpg would create a home, a keyring and a trust database to answer."""
    home = keychain.home(ctx)
    usual = [f"{home}/{name}" for name in ("pubring.kbx", "pubring.gpg", "public-keys.d")]
    if not any(map(os.path.exists, [keychain.keyring] if keychain.keyring else usual)):
        return []
    options = ["--with-colons", "--no-auto-check-trustdb"]
    options += [] if os.path.exists(f"{home}/trustdb.gpg") else ["--trust-model=always"]
    with TemporaryDirectory() as scratch:
        if not os.path.isdir(home):
            keychain = Keychain(gnupghome=scratch, keyring=keychain.keyring)
        done = keychain.run(ctx, *options, *command)
    if done.retcode:
        raise CommandError(complaint(done))
    return _parse(done.stdout)


def _parse(listing: str) -> list[Key]:
    """Read the format that GnuPG's doc/DETAILS describes."""
    keys: list[Key] = []
    key: Key = {}
    for fields in (line.split(":") for line in listing.split("\n")):
        if fields[0] in ("pub", "sec", "sub", "ssb"):
            key = {"keyid": fields[4], "trust": TRUST_WORDS.get(fields[1], "Unknown")}
            key |= _facts(fields[2], fields[5], fields[6])
            if fields[0] in ("pub", "sec"):
                key |= {"uids": [], "ownerTrust": TRUST_WORDS.get(fields[8], "Unknown")}
                keys.append(key)
            else:
                keys[-1].setdefault("subkeys", []).append(key)
        elif fields[0] == "fpr":
            key["fingerprint"] = fields[9]
        elif fields[0] == "uid":
            keys[-1]["uids"].append(re.sub(r"\\x(\w\w)", lambda x: chr(int(x[1], 16)), fields[9]))
    return keys


def _facts(length: str, created: str, expires: str) -> Key:
    def day(seconds: str) -> str:
        return time.strftime("%Y-%m-%d", time.localtime(int(seconds)))

    facts: Key = {"keyLength": length} | ({"created": day(created)} if created else {})
    if expires:
        facts |= {"expires": day(expires), "expired": time.time() >= int(expires)}
    return facts
