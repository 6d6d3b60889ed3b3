"""Running gpg."""

import os
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line
from saltern.host.process import Finished
from saltern.host.readiness import find_tool, require_user
from saltern.host.tools import run_tool
from saltern.ops import Access, WriteFile
from saltern.registry import ArgumentGroup, Context
from saltern.registry.types import AbsolutePath, absolute

_TIME_LIMIT = 600


class Keychain(ArgumentGroup, frozen=True, kw_only=True):
    user: str | None = None
    gnupghome: AbsolutePath | None = None
    keyring: AbsolutePath | None = None

    def home(self, ctx: Context) -> str:
        if self.gnupghome:
            return self.gnupghome
        if self.user == "salt":  # not an account: the keys that decrypt pillar
            return os.path.join(os.path.dirname(ctx.config.conf_file), "gpgkeys")
        require_user(self.user)
        chosen = None if self.user else os.environ.get("GNUPGHOME")
        return chosen or os.path.expanduser(f"~{self.user or ''}/.gnupg")

    def run(
        self, ctx: Context, *arguments: object, data: bytes = b"", unlock: bool = False
    ) -> Finished:
        """`stdout` holds undecodable bytes as surrogates: see `output_of`."""
        home, runas = self.home(ctx), None if self.user == "salt" else self.user
        if not os.path.isdir(home):
            run_tool("mkdir", "-p", "-m", "700", home, runas=runas, cwd="/")
        options = ["--homedir", home, "--batch", "--no-tty", "--pinentry-mode=loopback"]
        options += ["--no-default-keyring", "--keyring", self.keyring] if self.keyring else []
        if unlock:  # gpg takes the first line for it, and the rest for its input
            options.append("--passphrase-fd=0")
            data = f"{passphrase(ctx)}\n".encode() + data
        return run_tool(
            find_tool("gpg"),
            *options,
            *arguments,
            check=False,
            stdin=data,
            runas=runas,
            cwd="/",
            errors="surrogateescape",
            timeout=_TIME_LIMIT,
        )


def passphrase(ctx: Context) -> str:
    if not (value := ctx.call("pillar.get", "gpg_passphrase")):
        raise ArgumentError("gpg_passphrase not available in pillar.")
    return one_line(value, "gpg_passphrase")


def output_of(done: Finished) -> bytes:
    return done.stdout.encode("utf-8", "surrogateescape")


def complaint(done: Finished) -> str:
    lines = done.stderr.encode("utf-8", "replace").decode().splitlines()
    return "\n".join(line for line in lines if not line.startswith("[GNUPG:]"))


def read_input(text: Any, filename: str | None) -> bytes:
    if bool(text) == bool(filename):
        raise ArgumentError("Give either text or the name of a file")
    if not filename:
        return text if isinstance(text, bytes) else str(text).encode()
    try:
        with open(filename, "rb") as file:
            return file.read()
    except OSError as error:
        raise CommandError(f"Cannot read {filename}: {error.strerror}") from None


def write_output(ctx: Context, path: str, data: bytes, is_secret: bool = False) -> None:
    path = os.path.realpath(absolute(path))
    access = Access(mode=0o600) if is_secret and not os.path.exists(path) else Access()
    with ctx.applier.hold(path):
        ctx.applier.apply(WriteFile(path, ctx.contents.add(data), access))
