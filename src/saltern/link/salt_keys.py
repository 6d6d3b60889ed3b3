"""Carrying trust over from Salt: at each end, the old RSA key vouches for the new X25519 key."""

import asyncio
import contextlib
import os
from collections.abc import Sequence
from typing import Any

from saltern.errors import ConfigError, LinkError
from saltern.host import release
from saltern.host.files import replace_file
from saltern.link.keys import fingerprint, is_cut_short, is_rsa, read_der, read_pem
from saltern.logs import Log, Throttled
from saltern.messages.codec import pack, unpack
from saltern.messages.door import DoorReply, Endorsement, Knock

_throttled_log = Throttled(Log(__name__), interval=3600)


def master_statement(master_key: bytes) -> bytes:
    return pack(["saltern: this is the master's new key", master_key])


def node_statement(knock: Knock, master_key: bytes) -> bytes:
    """It names the master's key, so it is of no use at any other master."""
    return pack(["saltern: this is the node's new key", knock.id, knock.key, master_key])


async def endorse(pki_dir: str, master_key: bytes) -> Endorsement | None:
    """Sign this master's key with Salt's `master.pem`, if there is one."""
    if not _holds_rsa(path := os.path.join(pki_dir, "master.pem")):
        return None
    return Endorsement(*await _run_rsa_helper("sign", path, master_statement(master_key)))


class SaltKeys:
    """Salt's keys in a node's `pki_dir`. `pin` is "minion_master" or "syndic_master"."""

    def __init__(self, pki_dir: str, pin: str) -> None:
        self._own, self._pin = os.path.join(pki_dir, "minion"), os.path.join(pki_dir, pin)

    def own_key(self) -> bytes:
        """Its RSA public key, or nothing."""
        if is_cut_short(path := f"{self._own}.pub"):
            _throttled_log.warning(path, "Ignored %s: it is empty or cut short", path)
            return b""
        public = read_der(path)
        return public if is_rsa(public) and os.path.exists(f"{self._own}.pem") else b""

    async def prove(self, knock: Knock, master_key: bytes) -> bytes:
        _, proof = await _run_rsa_helper(
            "sign", f"{self._own}.pem", node_statement(knock, master_key)
        )
        return bytes(proof)

    async def vouches_for(self, reply: DoorReply, fingerprints: Sequence[str]) -> bool:
        """Whether the RSA key that this node trusts has endorsed a master.

        False means that no RSA key decides. Raises LinkError if a pinned one has not endorsed it.
        """
        endorsement = reply.endorsement
        if fingerprints:
            is_named = endorsement is not None and any(
                _has_fingerprint(endorsement.rsa_key, f) for f in fingerprints
            )
            return (
                endorsement is not None
                and is_named
                and await self._is_genuine(endorsement, reply.master_key)
            )
        if is_cut_short(f"{self._pin}.pub"):
            raise ConfigError(
                f"{self._pin}.pub is empty or cut short. Restore it, or remove it to trust the "
                "next master that answers"
            )
        if not is_rsa(pinned := read_der(f"{self._pin}.pub")):
            return False
        if (
            endorsement
            and endorsement.rsa_key == pinned
            and await self._is_genuine(endorsement, reply.master_key)
        ):
            return True
        raise LinkError(
            f"it does not hold the RSA key in {self._pin}.pub. If that is expected, remove the file"
        )

    async def _is_genuine(self, endorsement: Endorsement, master_key: bytes) -> bool:
        """Pairs that were verified are noted, so that it is done once and not at each start."""
        pair, path = (
            f"{fingerprint(endorsement.rsa_key)} {master_key.hex()}\n",
            f"{self._pin}.endorsed",
        )
        noted = ""
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            noted = file.read()
        if pair in noted:
            return True
        if not await _run_rsa_helper(
            "verify", endorsement.rsa_key, endorsement.signature, master_statement(master_key)
        ):
            return False
        with contextlib.suppress(OSError):
            replace_file(path, (noted + pair).encode(), mode=0o644)
        return True


def _has_fingerprint(rsa_key: bytes, finger: str) -> bool:
    """Salt takes a fingerprint with its `hash_type`, which the length gives away."""
    hashes = {16: "md5", 20: "sha1", 28: "sha224", 48: "sha384", 64: "sha512"}
    return is_rsa(rsa_key) and finger == fingerprint(
        rsa_key, hashes.get(finger.count(":") + 1, "sha256")
    )


def _holds_rsa(path: str) -> bool:
    return os.path.exists(path) and not read_pem(path, "PRIVATE KEY")


async def _run_rsa_helper(verb: str, *arguments: str | bytes) -> Any:
    """Call a function of `link.rsa` in a process of its own."""
    import subprocess

    argv, passed = release.command("saltern.link.rsa")
    done = await asyncio.to_thread(
        subprocess.run, [*argv, verb], input=pack(arguments), capture_output=True, pass_fds=passed
    )
    if done.returncode:
        raise ConfigError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
    return unpack(done.stdout)
