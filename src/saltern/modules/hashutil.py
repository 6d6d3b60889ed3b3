"""Digests, signatures and base64."""

import base64
import hmac
import os
from typing import Any

from saltern.errors import ArgumentError
from saltern.registry import Context, execution
from saltern.render.filters import hashing
from saltern.render.filters.text import to_bytes


@execution("hashutil.digest", effect="data")
def digest(ctx: Context, instr: Any, checksum: str = "md5") -> str:
    """Hash text with the algorithm `checksum`, and give the digest in hex.

    Example: salt '*' hashutil.digest hello sha256
    """
    return hashing.hex_digest(instr, checksum)


@execution("hashutil.digest_file", effect="reads")
def digest_file(ctx: Context, infile: str, checksum: str = "md5") -> str:
    """Hash a file on the minion.

    Example: salt '*' hashutil.digest_file /etc/hosts sha256
    """
    return hashing.file_hashsum(infile, checksum)


@execution("hashutil.md5_digest", effect="data")
def md5_digest(ctx: Context, instr: Any) -> str:
    """Give the MD5 digest of text, in hex.

    Example: salt '*' hashutil.md5_digest hello
    """
    return hashing.md5(instr)


@execution("hashutil.sha256_digest", effect="data")
def sha256_digest(ctx: Context, instr: Any) -> str:
    """Give the SHA-256 digest of text, in hex.

    Example: salt '*' hashutil.sha256_digest hello
    """
    return hashing.sha256(instr)


@execution("hashutil.sha512_digest", effect="data")
def sha512_digest(ctx: Context, instr: Any) -> str:
    """Give the SHA-512 digest of text, in hex.

    Example: salt '*' hashutil.sha512_digest hello
    """
    return hashing.sha512(instr)


@execution("hashutil.base64_b64encode", effect="data")
def base64_b64encode(ctx: Context, instr: Any) -> str:
    """Encode text as base64, on one line.

    Example: salt '*' hashutil.base64_b64encode hello
    """
    return hashing.base64_encode(instr)


@execution("hashutil.base64_encodestring", effect="data")
def base64_encodestring(ctx: Context, instr: Any) -> str:
    """Encode text as base64, in lines of 76 characters.

    Example: salt '*' hashutil.base64_encodestring hello
    """
    return base64.encodebytes(to_bytes(instr)).decode()


@execution("hashutil.base64_b64decode", "hashutil.base64_decodestring", effect="data")
def base64_b64decode(ctx: Context, instr: Any) -> str | bytes:
    """Decode base64, to text if it is UTF-8 and otherwise to bytes.

    Example: salt '*' hashutil.base64_b64decode aGVsbG8=
    """
    return hashing.base64_decode(instr)


@execution("hashutil.base64_encodefile", effect="reads")
def base64_encodefile(ctx: Context, fname: str) -> str:
    """Encode a file on the minion as base64, in lines of 76 characters.

    Example: salt '*' hashutil.base64_encodefile /etc/ssl/site.der
    """
    with open(fname, "rb") as file:
        return base64_encodestring(ctx, file.read())


@execution("hashutil.base64_decodefile", effect="writes")
def base64_decodefile(ctx: Context, instr: str, outfile: str) -> bool:
    """Decode base64 into a file on the minion.

    Example: salt '*' hashutil.base64_decodefile instr='aGVsbG8=' outfile=/tmp/hello
    """
    from saltern.ops import WriteFile

    content = ctx.contents.add(to_bytes(hashing.base64_decode(instr)))
    ctx.applier.apply(WriteFile(os.path.realpath(outfile), content))
    return True


@execution("hashutil.hmac_compute", effect="data")
def hmac_compute(ctx: Context, string: Any, shared_secret: Any) -> str:
    """Sign text with HMAC-SHA256, and give the signature in hex.

    Example: salt '*' hashutil.hmac_compute hello s3cret
    """
    return hashing.hmac_compute(string, shared_secret)


@execution("hashutil.hmac_signature", effect="data")
def hmac_signature(ctx: Context, string: Any, shared_secret: Any, challenge_hmac: Any) -> bool:
    """Check an HMAC-SHA256 signature that is given in base64.

    Example: salt '*' hashutil.hmac_signature hello s3cret SIGNATURE
    """
    return hashing.hmac_(string, shared_secret, challenge_hmac)


@execution("hashutil.github_signature", effect="data")
def github_signature(ctx: Context, string: Any, shared_secret: Any, challenge_hmac: str) -> bool:
    """Check a webhook's signature, which has the form `ALGORITHM=HEX`.

    Example: salt '*' hashutil.github_signature BODY s3cret challenge_hmac=sha256=HEX
    """
    algorithm, equals, signature = challenge_hmac.partition("=")
    if not equals:
        raise ArgumentError("The signature must have the form ALGORITHM=HEX")
    expected = hashing.hmac_compute(string, shared_secret, algorithm)
    return hmac.compare_digest(expected.encode(), signature.encode())
