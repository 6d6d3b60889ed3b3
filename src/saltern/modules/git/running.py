"""Running git. It never prompts, and a password reaches it through the environment alone."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import operand
from saltern.host.logins import hide_logins
from saltern.host.private_files import private_files
from saltern.host.process import Finished, run
from saltern.host.readiness import NotReadyError, find_tool, require_user
from saltern.host.readings import read_once
from saltern.modules.cmd.executing import split_words
from saltern.registry import ArgumentGroup, Context
from saltern.registry.types import Texts, absolute

_ENVIRONMENT = {
    "LC_ALL": "C",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_EDITOR": "true",
    "GIT_OPTIONAL_LOCKS": "0",  # or even `git status` writes
    "SSH_ASKPASS": "false",
    "SSH_ASKPASS_REQUIRE": "force",
}
_HELPER = (
    '!f() { printf "username=%s\\npassword=%s\\n" "$SALTERN_GIT_USER" "$SALTERN_GIT_PASSWORD"; }; f'
)
_SSH_OPTIONS = ("BatchMode=yes", "IdentitiesOnly=yes")


class Address(Struct, frozen=True):
    """A repository's URL, and apart from it, the login that goes with it."""

    url: str
    user: str = ""
    password: str = ""

    @property
    def has_login(self) -> bool:
        return bool(self.user or self.password)

    def with_login(self) -> str:
        from urllib.parse import quote

        login = ":".join(quote(part, safe="") for part in (self.user, self.password))
        return self.url.replace("://", f"://{login}@", 1)

    def is_stored_as(self, url: str) -> bool:
        """A URL that holds this same login will do, as Salt leaves such."""
        return url == self.url or parse_address(url) == self


class Caller(ArgumentGroup, frozen=True, kw_only=True):
    """Who runs git, and what they show to a server."""

    user: str | None = None
    identity: Texts = ()
    https_user: str | None = None
    https_pass: str | None = None
    output_encoding: str | None = None
    password: Any = None  # of a Windows account; Salt ignores it elsewhere

    def address(self, url: str) -> Address:
        found = parse_address(operand(url, "repository"))
        if self.https_user is not None or self.https_pass is not None:
            if not url.startswith("https://"):
                raise ArgumentError("Basic Auth only supported for HTTPS")
            found = Address(found.url, self.https_user or "", self.https_pass or "")
        if not (found.user + found.password).isprintable():
            raise ArgumentError("A repository's user and password cannot hold control characters")
        return found


class Options(Caller, frozen=True, kw_only=True):
    """What the functions take besides. `opts` are for the command, `git_opts` for git itself.

    The user and password in `login_url` are shown to its server, if the command contacts that.
    """

    opts: Any = None
    git_opts: Any = None
    ignore_retcode: bool = False
    saltenv: str | None = None
    login_url: str | None = None


def parse_address(url: str) -> Address:
    from urllib.parse import unquote

    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https") or hide_logins(url) == url:
        return Address(url)
    authority = rest.partition("/")[0]
    login = (authority if "@" in authority else rest).rpartition("@")[0]
    user, _, password = login.partition(":")
    return Address(f"{scheme}://{rest[len(login) + 1 :]}", unquote(user), unquote(password))


class Git:
    """Git in one folder."""

    def __init__(self, ctx: Context, folder: str, caller: Caller) -> None:
        self._ctx, self.folder, self.caller = ctx, absolute(folder), caller

    def __call__(self, *words: str) -> str:
        """Give a command's output, or raise with its own words."""
        return _checked(self.attempt(words), words).stdout.rstrip("\n")

    def ask(self, *words: str) -> str | None:
        """For a command whose exit status 1 means "no": None in that case."""
        finished = self.attempt(words)
        return None if finished.retcode == 1 else _checked(finished, words).stdout.rstrip("\n")

    def online(self, *words: str, address: Address | None = None) -> Finished:
        """Run a command that may contact a server."""
        given = self.caller.login_url if isinstance(self.caller, Options) else None
        if given and not (address and address.has_login):
            address = Caller().address(given)
        settings, variables = _login(address)
        with self._ssh_variables() as ssh:
            return _checked(self.attempt([*settings, *words], variables | ssh), words)

    def attempt(self, words: Sequence[str], variables: dict[str, str] | None = None) -> Finished:
        require_user(self.caller.user)
        env = _ENVIRONMENT | (variables or {})
        own = split_words(self.caller.git_opts) if isinstance(self.caller, Options) else []
        argv, user = [find_tool("git"), *own, *words], self.caller.user
        encoding = self.caller.output_encoding or "utf-8"
        return read_once(
            (*argv, self.folder, *env.items(), user, encoding),
            lambda: run(argv, cwd=self.folder, env=env, runas=user, encoding=encoding),
        )

    def commit(self, revision: str) -> str | None:
        """The commit that a revision names; None if it is not here."""
        return self.ask("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")

    def branch(self) -> str | None:
        """The branch that is checked out; None if HEAD is detached."""
        ref = self.ask("symbolic-ref", "--quiet", "HEAD")
        return ref and ref.removeprefix("refs/heads/")

    def refs(self) -> dict[str, str]:
        return parse_refs(self.ask("show-ref", "--head", "--dereference") or "")

    @contextmanager
    def _ssh_variables(self) -> Iterator[dict[str, str]]:
        keys = self.caller.identity
        if not keys:
            yield {}
            return
        import shlex

        fetched = {str(n): self._read_key(key) for n, key in enumerate(keys) if "://" in key}
        with private_files(fetched, self.caller.user) as folder:
            command = ["ssh", *(f"-o{option}" for option in _ssh_options())]
            for number, key in enumerate(keys):
                path = f"{folder}/{number}" if "://" in key else absolute(key)
                if not os.path.isfile(path):
                    raise NotReadyError(f"The identity {key} does not exist")
                command += ["-i", path]
            yield {"GIT_SSH_COMMAND": shlex.join(command)}

    def _read_key(self, url: str) -> bytes:
        from saltern.modules.file.sources import fetch_source

        return fetch_source(self._ctx, url, saltenv=getattr(self.caller, "saltenv", None)).read()


def parse_refs(listing: str) -> dict[str, str]:
    return {ref: commit for commit, ref in map(str.split, listing.splitlines())}


def _ssh_options() -> list[str]:
    """Before 7.6, OpenSSH cannot trust a new host without also trusting a changed key."""
    found = re.search(r"OpenSSH_(\d+)\.(\d+)", run([find_tool("ssh"), "-V"]).stderr)
    is_old = found and (int(found[1]), int(found[2])) < (7, 6)
    return [*_SSH_OPTIONS, *([] if is_old else ["StrictHostKeyChecking=accept-new"])]


def _login(address: Address | None) -> tuple[list[str], dict[str, str]]:
    """A credential helper for this one server: a submodule or a redirect gets nothing."""
    if not address or not address.has_login:
        return [], {}
    scheme, _, rest = address.url.partition("://")
    key = f"credential.{scheme}://{rest.partition('/')[0]}.helper"
    # The empty value drops the user's own helpers, which would store the password.
    helpers = ["", _HELPER] if address.password else [_HELPER]
    settings = [word for helper in helpers for word in ("-c", f"{key}={helper}")]
    return settings, {"SALTERN_GIT_USER": address.user, "SALTERN_GIT_PASSWORD": address.password}


def _checked(finished: Finished, words: Sequence[str]) -> Finished:
    if finished.retcode:
        said = finished.stderr.strip() or finished.stdout.strip() or f"status {finished.retcode}"
        raise CommandError(hide_logins(f"git {words[0]} failed: {said}"))
    return finished
