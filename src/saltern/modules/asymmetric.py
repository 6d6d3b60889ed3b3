"""Detached signatures made with a bare RSA, EC, Ed25519 or Ed448 key."""

import base64
import binascii
import os
from collections.abc import Callable, Sequence
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ec, padding, utils

from saltern.errors import ArgumentError, SalternError
from saltern.host.files import file_digest, read_chunks
from saltern.modules.file.placing import write_file
from saltern.modules.file.sources import fetch_source
from saltern.modules.x509.drafting import digest_of
from saltern.modules.x509.loading import key_type, load_private_key, load_public_key
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Items


class _Message:
    """What is signed: a text, or a file."""

    def __init__(self, text: Any, filename: str | None, digest: str | None) -> None:
        if (text is None) == (filename is None):
            raise ArgumentError("Give either 'text' or 'filename'")
        self._text = text if isinstance(text, bytes) else str(text).encode()
        self._filename, self._digest = filename, digest_of({"digest": digest})

    def arguments(self, kind: str | None, salt_length: Any) -> list[Any]:
        """What `sign` and `verify` of that kind of key take. Only Ed keys need a file whole."""
        if kind not in ("rsa", "ec"):
            return [b"".join(read_chunks(self._filename)) if self._filename else self._text]
        data, digest = self._text, self._digest
        if self._filename:
            data = bytes.fromhex(file_digest(self._filename, digest.name.replace("-", "_")))
            digest = utils.Prehashed(digest)
        if kind == "ec":
            return [data, ec.ECDSA(digest)]
        return [data, padding.PSS(padding.MGF1(self._digest), salt_length), digest]


@execution("asymmetric.sign", effect="writes")
def sign(
    ctx: Context,
    privkey: Any,
    passphrase: Any = None,
    text: Any = None,
    filename: str | None = None,
    digest: str | None = None,
    raw: bool | None = None,
    path: str | None = None,
) -> str | bytes:
    """Sign a text or a file. The signature is returned in base64, or written raw to `path`.

    RSA keys sign with PSS padding. `digest` is sha256 by default.

    Example: salt-call asymmetric.sign /etc/pki/release.key filename=/srv/app.tar.gz
    """
    message, key = _Message(text, filename, digest), load_private_key(privkey, passphrase)
    signature = key.sign(*message.arguments(key_type(key.public_key()), padding.PSS.MAX_LENGTH))
    is_raw = bool(path) if raw is None else raw
    data = signature if is_raw else base64.b64encode(signature)
    if path:
        write_file(ctx, path, data)
        return f"Signature written to '{path}'"
    return data if is_raw else data.decode()


@execution("asymmetric.verify", effect="reads")
def verify(
    ctx: ReadContext,
    text: Any = None,
    filename: str | None = None,
    pubkey: Any = None,
    signature: Items = (),
    digest: str | None = None,
    signed_by_any: Items = (),
    signed_by_all: Items = (),
) -> dict[str, Any]:
    """Check one or more signatures of a text or a file. The verdict is `res`.

    Give one `pubkey`, or lists of keys of which any or all must have signed. A key or a signature
    is a path, a URL or the thing itself. One that cannot be read counts for nothing.

    Example: salt '*' asymmetric.verify filename=/srv/app.tar.gz pubkey=/a.pub signature=/a.sig
    """
    message = _Message(text, filename, digest)
    if not signature:
        raise ArgumentError("Give the 'signature' to check")
    if bool(pubkey) == bool(signed_by_any or signed_by_all):
        raise ArgumentError("Give either 'pubkey', or 'signed_by_any' or 'signed_by_all'")
    unread: list[str] = []

    def readable(values: Sequence[Any], read: Callable[[Any], Any]) -> list[Any]:
        found = []
        for value in values:
            try:
                found.append(read(_fetched(ctx, value)))
            except SalternError as error:
                unread.append(str(error))
        return found

    signatures = readable(signature, _read_signature)

    def has_signed(signer: Any) -> bool:
        if not (keys := readable([signer], load_public_key)):
            return False
        arguments = message.arguments(key_type(keys[0]), padding.PSS.AUTO)
        return any(_is_valid(keys[0], each, arguments) for each in signatures)

    def verdict(is_good: bool, summary: str) -> dict[str, Any]:
        return {"res": is_good, "message": "\n".join([summary, *unread])}

    if pubkey:
        is_valid = has_signed(pubkey)
        return verdict(is_valid, "The signature is valid" if is_valid else "Invalid signature")
    if signed_by_any and not any(map(has_signed, signed_by_any)):
        return verdict(False, "None of the keys in 'signed_by_any' has signed it")
    if not all(map(has_signed, signed_by_all)):
        return verdict(False, "A key in 'signed_by_all' has not signed it")
    return verdict(True, "All required keys have provided a signature")


def _is_valid(key: Any, signature: bytes, arguments: list[Any]) -> bool:
    try:
        key.verify(signature, *arguments)
    except InvalidSignature:
        return False
    return True


def _fetched(ctx: ReadContext, value: Any) -> Any:
    is_url = isinstance(value, str) and "://" in value and "\n" not in value
    return fetch_source(ctx, value, skip_verify=True).read() if is_url else value


def _read_signature(value: Any) -> bytes:
    """A file, like a value, may hold the signature raw or in base64."""
    if isinstance(value, str) and os.path.isfile(value):
        value = b"".join(read_chunks(value))
    data = value if isinstance(value, bytes) else str(value).encode()
    try:
        return base64.b64decode(b"".join(data.split()), validate=True)
    except binascii.Error:
        if isinstance(value, bytes):
            return value
        raise ArgumentError(f"The signature {value!s:.200} is neither a file nor base64") from None
