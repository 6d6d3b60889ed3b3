"""Signatures on a source or on its file of digests, checked by `gpg` or by another module."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from saltern.errors import CommandError
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.types import Texts

_TIME_LIMIT = 600
# In batch mode gpg stops at the first bad signature. These are for a detached one alone: out of
# batch mode, gpg that is given one file guesses at another for it to have signed.
EVERY_SIGNATURE = ("--no-batch", "--no-tty")


class SignatureError(CommandError):
    """No signature is good enough."""


class Signers(ArgumentGroup, frozen=True, kw_only=True):
    """Whose signatures count."""

    signed_by_any: Texts = ()
    signed_by_all: Texts = ()
    keyring: str | None = None
    gnupghome: str | None = None
    sig_backend: str = "gpg"


def verify(files: Sequence[str], trusted: Signers, wants_text: bool = False) -> bytes:
    """`files` are a detached signature and what it signs, or one file that carries its own.

    Of the latter, `wants_text` gives just what is signed: anyone can add lines around it.
    """
    from tempfile import TemporaryDirectory

    from saltern.host.tools import run_tool

    with TemporaryDirectory() as scratch:
        # A file of its own keeps the verdict apart from messages that quote the signature.
        status, text = os.path.join(scratch, "status"), os.path.join(scratch, "text")
        options = ["--batch", "--no-auto-key-retrieve", "--status-file", status]
        if len(files) > 1:
            options += EVERY_SIGNATURE
        if wants_text:
            options += ["--output", text]
        if trusted.gnupghome:
            options += ["--homedir", os.path.expanduser(trusted.gnupghome)]
        if trusted.keyring:
            options += ["--no-default-keyring", "--keyring", trusted.keyring]
        done = run_tool("gpg", *options, "--verify", "--", *files, check=False, timeout=_TIME_LIMIT)
        signers: set[str] = set()
        with suppress(FileNotFoundError), open(status, encoding="utf-8", errors="replace") as file:
            signers = {facts["VALIDSIG"][-1] for facts in good_signatures(file.read())}
        if fault := missing_signer(signers, trusted):
            raise SignatureError(fault if signers else f"{fault}\n{done.stderr.strip()}")
        if not wants_text:
            return b""
        with open(text, "rb") as signed:
            return signed.read()


def verify_by_module(ctx: ReadContext, path: str, signatures: list[Any], trusted: Signers) -> None:
    """Ask the module that `sig_backend` names, such as `asymmetric`."""
    verdict = ctx.call(
        f"{trusted.sig_backend}.verify",
        filename=path,
        signature=signatures,
        signed_by_any=list(trusted.signed_by_any),
        signed_by_all=list(trusted.signed_by_all),
    )
    if verdict["res"] is not True:
        raise SignatureError(verdict["message"])


def good_signatures(status: str) -> list[dict[str, list[str]]]:
    """gpg's status lines on each good signature. An expired or revoked key gives none."""
    found = []
    for report in status.split("[GNUPG:] NEWSIG"):
        lines = [line.split()[1:] for line in report.split("\n") if line.startswith("[GNUPG:] ")]
        facts = {words[0]: words[1:] for words in lines}
        if "GOODSIG" in facts and "VALIDSIG" in facts:
            found.append(facts)
    # A second text in one file is an error that gpg reports after the first one's verdict.
    return [] if "\n[GNUPG:] ERROR proc_pkt" in status else found


def missing_signer(signers: set[str], how: Signers) -> str:
    if not signers:
        return "no key in the keyring has made a valid one"
    if (any_of := _fingerprints(how.signed_by_any)) and not signers & any_of:
        return "none of the keys in 'signed_by_any' has signed it"
    if missing := sorted(_fingerprints(how.signed_by_all) - signers):
        return f"{', '.join(missing)} in 'signed_by_all' has not signed it"
    return ""


def _fingerprints(keys: Sequence[str]) -> set[str]:
    return {key.replace(" ", "").upper() for key in keys if key}
