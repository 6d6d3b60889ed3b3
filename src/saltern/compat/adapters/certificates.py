"""`salt.utils.x509`."""

from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from saltern.compat.faults import as_salt_errors
from saltern.modules.x509 import loading
from saltern.modules.x509.encoding import public_pem


def load_cert(cert: Any, passphrase: Any = None, get_encoding: bool = False) -> Any:
    with as_salt_errors():
        found = loading.load_bundle(cert, passphrase)
    if get_encoding:
        return found.certificate, found.encoding, found.chain, None
    return found.certificate


def load_privkey(pk: Any, passphrase: Any = None) -> Any:
    with as_salt_errors():
        return loading.load_private_key(pk, passphrase)


def load_pubkey(pk: Any) -> Any:
    with as_salt_errors():
        return loading.load_public_key(pk)


def is_pair(pubkey: Any, privkey: Any, passphrase: Any = None) -> bool:
    public = load_pubkey(pubkey) if isinstance(pubkey, str | bytes) else pubkey
    private = load_privkey(privkey, passphrase) if isinstance(privkey, str | bytes) else privkey
    return public_pem(public) == public_pem(private.public_key())


def verify_signature(cert: Any, pubkey: Any) -> bool:
    """Whether the certificate was signed with the private half of `pubkey`."""
    scheme = [cert.signature_algorithm_parameters, cert.signature_hash_algorithm]
    wanted = 2 if isinstance(pubkey, rsa.RSAPublicKey) else 0
    wanted = 1 if isinstance(pubkey, ec.EllipticCurvePublicKey) else wanted
    try:
        pubkey.verify(cert.signature, cert.tbs_certificate_bytes, *scheme[:wanted])
    except (InvalidSignature, TypeError, UnsupportedAlgorithm):  # the last two: another kind of key
        return False
    return True
