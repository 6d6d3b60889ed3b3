"""Encrypting what has to pass through the store, so that only masters can read it.

Each master lists its public key in the store. Its private key stays in its `pki_dir`, so a copy of
the store, its write-ahead log or its backups reveal nothing.
"""

import os
from hashlib import sha256
from typing import TYPE_CHECKING

from msgspec import Struct

from saltern.link.keys import KeyPair
from saltern.messages.codec import pack, unpack
from saltern.store.minions import MinionStore

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

_MASTER_KEY = "master_key"
_NONCE = bytes(12)  # every key encrypts one message only


class _Sealed(Struct):
    sender: bytes  # an X25519 public key, made for this message
    keys: dict[bytes, bytes]  # the message's key, encrypted for each master's public key
    body: bytes


class Sealer:
    def __init__(self, own: KeyPair, facts: MinionStore) -> None:
        self._own, self._facts = own, facts

    def announce(self) -> None:
        """Have the other masters of a cluster encrypt for this one too."""
        self._facts.set_fact(f"(key) {self._own.public.hex()}", _MASTER_KEY, self._own.public)

    def seal(self, plain: bytes) -> bytes:
        sender, key = KeyPair.generate(), os.urandom(32)
        keys = {
            reader: _cipher(_agree(sender, reader)).encrypt(_NONCE, key, None)
            for reader in self._readers()
        }
        return pack(_Sealed(sender.public, keys, _cipher(key).encrypt(_NONCE, plain, None)))

    def open(self, data: bytes) -> bytes | None:
        """None if it was not sealed for this master."""
        sealed: _Sealed = unpack(data, _Sealed)
        if not (wrapped := sealed.keys.get(self._own.public)):
            return None
        key = _cipher(_agree(self._own, sealed.sender)).decrypt(_NONCE, wrapped, None)
        return _cipher(key).decrypt(_NONCE, sealed.body, None)

    def readers_changed(self, data: bytes) -> bool:
        return not self._readers() <= unpack(data, _Sealed).keys.keys()

    def _readers(self) -> set[bytes]:
        return {self._own.public, *self._facts.facts(_MASTER_KEY).values()}


def _agree(own: KeyPair, other: bytes) -> bytes:
    from cryptography.hazmat.primitives.asymmetric import x25519

    private = x25519.X25519PrivateKey.from_private_bytes(own.secret)
    shared = private.exchange(x25519.X25519PublicKey.from_public_bytes(other))
    return sha256(b"".join([b"saltern store", shared, *sorted([own.public, other])])).digest()


def _cipher(key: bytes) -> "ChaCha20Poly1305":
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

    return ChaCha20Poly1305(key)
