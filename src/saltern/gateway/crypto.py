"""The ciphers of Salt's protocol, from `cryptography`."""

import base64
import hashlib
import hmac
import os
from typing import Any

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes
from cryptography.hazmat.primitives.padding import PKCS7

from saltern.errors import LinkError
from saltern.gateway import wire, x931
from saltern.link.keys import create_key_file, to_pem
from saltern.link.rsa import load_private, load_public, public_der

_MARK = b"pickle::"  # Salt's literal prefix; nothing is pickled
_BLOCK, _MAC = 16, 32
_NEW_KEY_BITS = 3072
_ENCRYPTION = {"OAEP-SHA1": hashes.SHA1(), "OAEP-SHA224": hashes.SHA224()}
_SIGNING = {"PKCS1v15-SHA1": hashes.SHA1(), "PKCS1v15-SHA224": hashes.SHA224()}


class SharedKey:
    """AES-192-CBC and then HMAC-SHA256. `text` is the form in which a minion is given it."""

    def __init__(self, text: bytes | None = None) -> None:
        self.text = text or base64.b64encode(os.urandom(24 + _MAC))
        secret = base64.b64decode(self.text)
        self._aes, self._mac_key = algorithms.AES(secret[:-_MAC]), secret[-_MAC:]

    def seal(self, value: Any, nonce: str = "") -> bytes:
        iv, padder = os.urandom(_BLOCK), PKCS7(8 * _BLOCK).padder()
        plain = padder.update(_MARK + nonce.encode() + wire.dumps(value)) + padder.finalize()
        cipher = Cipher(self._aes, modes.CBC(iv)).encryptor()
        body = iv + cipher.update(plain) + cipher.finalize()
        return body + self._mac(body)

    def has_sealed(self, sealed: bytes) -> bool:
        return hmac.compare_digest(self._mac(sealed[:-_MAC]), sealed[-_MAC:])

    def open(self, sealed: bytes, nonce: str = "") -> Any:
        if not self.has_sealed(sealed):
            raise WrongKeyError("it is not sealed with the current session key")
        try:
            cipher = Cipher(self._aes, modes.CBC(sealed[:_BLOCK])).decryptor()
            unpadder = PKCS7(8 * _BLOCK).unpadder()
            plain = unpadder.update(cipher.update(sealed[_BLOCK:-_MAC]) + cipher.finalize())
            plain += unpadder.finalize()
        except ValueError:
            plain = b""
        if not plain.startswith(prefix := _MARK + nonce.encode()):
            raise LinkError("what it sealed is not a message")
        return wire.loads(plain[len(prefix) :])

    def _mac(self, body: bytes) -> bytes:
        return hmac.digest(self._mac_key, body, "sha256")


class WrongKeyError(LinkError):
    """Routine: it is how a minion learns that it must sign in again."""


class MasterKey:
    """`master.pem`, which stock minions have pinned. A site that has none gets one."""

    def __init__(self, pki_dir: str) -> None:
        path = os.path.join(pki_dir, "master.pem")
        if not os.path.exists(path):
            _generate(path)
        self._key = load_private(path)
        # Salt 3006.12 and 3007.4 compare this, as text, with their copy less its last newline.
        self.public_pem = to_pem(public_der(self._key.public_key())).strip()

    def sign(self, data: bytes, algorithm: str) -> bytes:
        try:
            return self._key.sign(data, padding.PKCS1v15(), _SIGNING[algorithm])
        except (KeyError, UnsupportedAlgorithm):
            raise LinkError(f"the signing algorithm {algorithm!r:.40} is not supported") from None

    def sign_key(self, key: SharedKey) -> bytes:
        der = _private_bytes(self._key, serialization.Encoding.DER)
        return x931.sign(der, hashlib.sha256(key.text).hexdigest().encode())

    def unwrap(self, wrapped: bytes, algorithm: str) -> bytes | None:
        try:
            return self._key.decrypt(wrapped, _oaep(algorithm))
        except (ValueError, UnsupportedAlgorithm):
            return None


def wrap(secret: bytes, rsa_key: bytes, algorithm: str) -> bytes:
    """Encrypt for the holder of a public key."""
    try:
        return load_public(rsa_key).encrypt(secret, _oaep(algorithm))
    except (ValueError, UnsupportedAlgorithm):
        raise LinkError("its key cannot be used to encrypt") from None


def _oaep(algorithm: str) -> padding.OAEP:
    if not (digest := _ENCRYPTION.get(algorithm)):
        raise LinkError(f"the encryption algorithm {algorithm!r:.40} is not supported")
    return padding.OAEP(padding.MGF1(digest), digest, None)


def _generate(path: str) -> None:
    key = rsa.generate_private_key(65537, _NEW_KEY_BITS)
    create_key_file(path, _private_bytes(key, serialization.Encoding.PEM).decode(), 0o400)
    if not os.path.exists(public := path.removesuffix(".pem") + ".pub"):
        create_key_file(public, to_pem(public_der(key.public_key())), 0o644)


def _private_bytes(key: rsa.RSAPrivateKey, encoding: serialization.Encoding) -> bytes:
    layout = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(encoding, layout, serialization.NoEncryption())
