"""Telling that the host lacks something which an earlier state may provide."""

from saltern.errors import CommandError
from saltern.host.accounts import find_uid
from saltern.host.process import which


class NotReadyError(CommandError):
    """Something is missing that an earlier state may provide: a program, a user, a server."""


def find_tool(name: str) -> str:
    if path := which(name):
        return path
    raise NotReadyError(f"Command '{name}' cannot be found")


def require_user(user: str | None) -> None:
    if user and find_uid(user) is None:
        raise NotReadyError(f"User {user} does not exist")
