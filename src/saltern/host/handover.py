"""Handing users' words and secrets to programs that may not be installed yet."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from saltern.errors import ArgumentError, CommandError
from saltern.host.accounts import find_uid, uid_of
from saltern.host.process import which

# The second form is a password with an unescaped "/", which the digits of a port are not.
_LOGIN = r"(?i)((?:http|ftp)s?://)([^/\s]*|[^/\s:@\[]*:(?!\d+/)\S*)@"


class NotReadyError(CommandError):
    """Something is missing that an earlier state may provide: a program, a user, a server."""


def find_tool(name: str) -> str:
    if path := which(name):
        return path
    raise NotReadyError(f"Command '{name}' cannot be found")


def require_user(user: str | None) -> None:
    if user and find_uid(user) is None:
        raise NotReadyError(f"User {user} does not exist")


def operand(text: str, what: str) -> str:
    """Return `text` if no program can take it for an option, or two lines. It may hold spaces."""
    if not text.strip() or text.lstrip().startswith("-") or not text.isprintable():
        raise ArgumentError(f"{hide_logins(text)!r} is not a valid {what}")
    return text


def find_logins(text: str) -> list[str]:
    """Each `user:password@`, with its @: a bare user may be a word that is used elsewhere."""
    return [f"{login}@" for _, login in re.findall(_LOGIN, text)]


def hide_logins(text: str) -> str:
    """Hide the user and password of every HTTP or FTP address in a text."""
    return re.sub(_LOGIN, r"\1<redacted>@", text)


@contextmanager
def lend_files(files: Mapping[str, bytes], user: str | None) -> Iterator[str]:
    """Yield a folder of these files, by relative path, that `user` alone can read."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="saltern-") as folder:
        for name, content in files.items():
            path = os.path.join(folder, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content)
        if user:
            # The top comes last, so the user cannot swap in a link on the way.
            for parent, _, names in os.walk(folder, topdown=False):
                for path in (*(os.path.join(parent, name) for name in names), parent):
                    os.chown(path, uid_of(user), -1)
        yield folder
