"""Signing, verifying, encrypting and decrypting."""

from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import Finished
from saltern.modules.file.signatures import (
    EVERY_SIGNATURE,
    Signers,
    good_signatures,
    missing_signer,
)
from saltern.modules.gpg.program import Keychain, complaint, output_of, read_input, write_output
from saltern.registry import Context, execution
from saltern.registry.types import AbsolutePath, Names, Texts

_TRUST_LEVELS = {
    "TRUST_NEVER": "Never",
    "TRUST_MARGINAL": "Marginal",
    "TRUST_FULLY": "Fully",
    "TRUST_ULTIMATE": "Ultimate",
}


@execution("gpg.sign", effect="writes")
def sign(
    ctx: Context,
    *,
    keyid: str | None = None,
    text: Any = None,
    filename: str | None = None,
    output: str | None = None,
    use_passphrase: bool = False,
    keychain: Keychain,
) -> bytes:
    """Give a text or file with a signature around it, and write that to `output` if given.

    Example: salt web01 gpg.sign filename=/srv/SHA256SUMS
    """
    signer = [f"--local-user={keyid}"] if keyid else []
    done = keychain.run(
        ctx, *signer, "--clear-sign", data=read_input(text, filename), unlock=use_passphrase
    )
    if done.retcode:
        raise CommandError(complaint(done))
    if output:
        write_output(ctx, output, output_of(done))
    return output_of(done)


@execution("gpg.verify", effect="writes")
def verify(
    ctx: Context,
    text: Any = None,
    *,
    filename: str | None = None,
    signature: AbsolutePath | None = None,
    trustmodel: str | None = None,
    signed_by_any: Texts = (),
    signed_by_all: Texts = (),
    keychain: Keychain,
) -> dict[str, Any]:
    """Check a signed text or file, or one with a detached `signature`; `res` is the verdict.

    `signed_by_any` and `signed_by_all` list the fingerprints that must have signed.

    Example: salt web01 gpg.verify filename=/srv/SHA256SUMS.asc
    """
    options = [
        "--no-auto-key-retrieve",
        "--status-fd=1",
        *([f"--trust-model={trustmodel}"] if trustmodel else []),
        *(EVERY_SIGNATURE if signature else ()),
    ]
    files = [signature, "-"] if signature else []
    done = keychain.run(ctx, *options, "--verify", "--", *files, data=read_input(text, filename))
    signatures = [
        {
            "username": " ".join(facts["GOODSIG"][1:]),
            "key_id": facts["GOODSIG"][0],
            "fingerprint": facts["VALIDSIG"][-1],
            "trust_level": next(
                (_TRUST_LEVELS[fact] for fact in facts if fact in _TRUST_LEVELS), "Undefined"
            ),
            "status": "signature valid",
        }
        for facts in good_signatures(done.stdout)
    ]
    if signed_by_any or signed_by_all:
        wanted = Signers(signed_by_any=signed_by_any, signed_by_all=signed_by_all)
        fault = missing_signer({each["fingerprint"] for each in signatures}, wanted)
        message = fault or "All required keys have provided a signature"
        return {"res": not fault, "message": message, "signatures": signatures}
    if not signatures:
        return {"res": False, "message": "The signature could not be verified."}
    signer = {key: signatures[0][key] for key in ("username", "key_id", "trust_level")}
    return {"res": True, "message": "The signature is verified."} | signer


@execution("gpg.encrypt", effect="writes")
def encrypt(
    ctx: Context,
    *,
    recipients: Names = (),
    text: Any = None,
    filename: str | None = None,
    output: str | None = None,
    use_passphrase: bool = False,
    sign: Any = None,
    always_trust: bool = False,
    bare: bool = False,
    keychain: Keychain,
) -> Any:
    """Encrypt a text or file. `sign` is True, or the key to sign with.

    The message is the `comment`, or with `bare` the whole answer, unless it goes to `output`.

    Example: salt web01 gpg.encrypt recipients=ada@example.com text=hello
    """
    if not recipients:
        raise ArgumentError("gpg.encrypt needs 'recipients'")
    options = [
        "--armor",
        "--auto-key-locate=clear,local",
        *(f"--recipient={each}" for each in recipients),
    ]
    options += ["--trust-model=always"] if always_trust else []
    if sign:
        options += ["--sign"] if sign is True else ["--sign", f"--local-user={sign}"]
    done = keychain.run(
        ctx,
        *options,
        "--encrypt",
        data=read_input(text, filename),
        unlock=bool(sign) and use_passphrase,
    )
    return _answer(ctx, done, "Encrypted", output, bare)


@execution("gpg.decrypt", effect="writes")
def decrypt(
    ctx: Context,
    *,
    text: Any = None,
    filename: str | None = None,
    output: str | None = None,
    use_passphrase: bool = False,
    bare: bool = False,
    keychain: Keychain,
) -> Any:
    """Decrypt a text or file, and answer as `gpg.encrypt` does. A new `output` is private.

    Example: salt web01 gpg.decrypt filename=/srv/dump.gpg output=/srv/dump
    """
    done = keychain.run(ctx, "--decrypt", data=read_input(text, filename), unlock=use_passphrase)
    return _answer(ctx, done, "Decrypted", output, bare)


def _answer(ctx: Context, done: Finished, what: str, output: str | None, bare: bool) -> Any:
    if done.retcode:
        return False if bare else {"res": False, "comment": complaint(done)}
    data = output_of(done)
    if not output:
        return data if bare else {"res": True, "comment": data}
    write_output(ctx, output, data, is_secret=what == "Decrypted")
    return b"" if bare else {"res": True, "comment": f"{what} data has been written to {output}"}
