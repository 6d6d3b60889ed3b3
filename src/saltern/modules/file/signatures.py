"""OpenPGP signatures on a source or on its file of digests, checked by `gpg`."""

import os
from contextlib import suppress
from tempfile import TemporaryDirectory
from typing import Any

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.host.tools import run_tool
from saltern.modules.file.sources import Source, Verification, fetch_source
from saltern.registry import ReadContext

_TIME_LIMIT = 600


def require_signature(ctx: ReadContext, source: Source, signature: Any, how: Verification) -> None:
    """`signature` is the URL of a detached one, or True if the source carries its own."""
    with TemporaryDirectory() as scratch:
        _verify(ctx, source, signature, how, scratch, [])


def read_signed(ctx: ReadContext, source: Source, signature: Any, how: Verification) -> bytes:
    """What the signature covers. Anyone can add lines around a clear-signed text."""
    if signature is not True:
        require_signature(ctx, source, signature, how)
        return source.read()
    with TemporaryDirectory() as scratch:
        text = os.path.join(scratch, "text")
        _verify(ctx, source, signature, how, scratch, ["--output", text])
        with open(text, "rb") as file:
            return file.read()


def _verify(
    ctx: ReadContext,
    source: Source,
    signature: Any,
    how: Verification,
    scratch: str,
    more: list[str],
) -> None:
    if how.sig_backend != "gpg":
        raise ArgumentError(f"Saltern does not support the sig_backend '{how.sig_backend}'")
    parts = [source]
    if signature is not True:
        parts.insert(0, fetch_source(ctx, signature, skip_verify=True, verify_ssl=how.verify_ssl))
    # A file of its own keeps the verdict apart from messages that quote the signature.
    status = os.path.join(scratch, "status")
    options = ["--batch", "--no-auto-key-retrieve", "--status-file", status, *more]
    if how.gnupghome:
        options += ["--homedir", os.path.expanduser(how.gnupghome)]
    if how.keyring:
        options += ["--no-default-keyring", "--keyring", how.keyring]
    paths = [part.local_path() for part in parts]
    done = run_tool("gpg", *options, "--verify", "--", *paths, check=False, timeout=_TIME_LIMIT)
    signers: set[str] = set()
    with suppress(FileNotFoundError), open(status, encoding="utf-8", errors="replace") as file:
        signers = _signers(file.read())
    if fault := _fault(signers, how):
        for part in parts:
            part.discard()
        words = "" if signers else f"\n{done.stderr.strip()}"
        raise CommandError(f"The signature of {source.url} could not be verified: {fault}{words}")


def _signers(status: str) -> set[str]:
    """The primary keys behind the good signatures. An expired or revoked key gives none."""
    found = set()
    for report in status.split("[GNUPG:] NEWSIG"):
        lines = [line.split()[1:] for line in report.split("\n") if line.startswith("[GNUPG:] ")]
        facts = {words[0]: words[1:] for words in lines}
        if "GOODSIG" in facts and "VALIDSIG" in facts:
            found.add(facts["VALIDSIG"][-1])
    # A second text in one file is an error that gpg reports after the first one's verdict.
    return set() if "\n[GNUPG:] ERROR proc_pkt" in status else found


def _fault(signers: set[str], how: Verification) -> str:
    if not signers:
        return "no key in the keyring has made a valid one"
    if how.signed_by_any and not signers & _fingerprints(how.signed_by_any):
        return "none of the keys in 'signed_by_any' has signed it"
    if missing := sorted(_fingerprints(how.signed_by_all) - signers):
        return f"{', '.join(missing)} in 'signed_by_all' has not signed it"
    return ""


def _fingerprints(keys: Any) -> set[str]:
    return {str(key).replace(" ", "").upper() for key in as_list(keys or None)}
