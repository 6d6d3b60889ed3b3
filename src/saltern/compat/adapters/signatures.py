"""`salt.crypt`: signing a message, as extensions do to tell a runner who is asking.

Saltern's keys cannot sign. They need not: the link has proved which minion made a peer request,
and the master only has to recognise its own signature. Any other key file is an RSA key.
"""

import hmac
import os
from typing import Any

from saltern.compat.adapters.exceptions import SaltInvocationError
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.link.keys import own_key
from saltern.messages.codec import pack
from saltern.messages.peers import asking_minion
from saltern.registry import Context

_PURPOSE = "salt.crypt.sign_message"  # keeps these apart from other uses of the key


def sign_message(
    privkey_path: Any,
    message: str | bytes,
    passphrase: Any = None,
    algorithm: str = "PKCS1v15-SHA1",
) -> bytes:
    ctx = calling_runtime().ctx
    with as_salt_errors():
        if _name_in_pki(ctx, privkey_path) == f"{ctx.opts['__role']}.pem":
            return _own_signature(ctx, message)
        from saltern.modules.x509.loading import load_private_key

        key: Any = load_private_key(os.path.abspath(privkey_path), passphrase)
    signature: bytes = key.sign(_as_bytes(message), *_rsa_scheme(algorithm))
    return signature


def verify_signature(
    pubkey_path: Any, message: str | bytes, signature: bytes, algorithm: str = "PKCS1v15-SHA1"
) -> bool:
    ctx = calling_runtime().ctx
    name = _name_in_pki(ctx, pubkey_path) if ctx.opts["__role"] == "master" else ""
    if name.startswith("minions/"):
        return name.removeprefix("minions/") == asking_minion(ctx.job.user)
    if name == "master.pub":
        return hmac.compare_digest(_own_signature(ctx, message), signature)
    from cryptography.exceptions import InvalidSignature

    from saltern.modules.x509.loading import load_public_key

    with as_salt_errors():
        key: Any = load_public_key(os.path.abspath(pubkey_path))
    try:
        key.verify(signature, _as_bytes(message), *_rsa_scheme(algorithm))
    except InvalidSignature:
        return False
    return True


def _name_in_pki(ctx: Context, path: Any) -> str:
    """A path as seen from `pki_dir`. It is not normalised, since a minion may have chosen it."""
    folder, given = os.path.normpath(ctx.config.pki_dir) + "/", os.fspath(path)
    return str(given[len(folder) :].lstrip("/")) if given.startswith(folder) else ""


def _own_signature(ctx: Context, message: str | bytes) -> bytes:
    """It holds for one user's jobs, so a minion gains nothing from one that it finds in history."""
    secret = own_key(ctx.config.pki_dir, ctx.opts["__role"]).secret
    return hmac.digest(secret, pack([_PURPOSE, ctx.job.user, _as_bytes(message)]), "sha256")


def _as_bytes(message: str | bytes) -> bytes:
    return message.encode() if isinstance(message, str) else message


def _rsa_scheme(algorithm: str) -> tuple[Any, Any]:
    from cryptography.hazmat.primitives import hashes
    from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15

    digests = {"PKCS1v15-SHA1": hashes.SHA1, "PKCS1v15-SHA224": hashes.SHA224}
    if algorithm not in digests:
        raise SaltInvocationError(f"'algorithm' must be {' or '.join(digests)}")
    return PKCS1v15(), digests[algorithm]()
