"""Hiding the login in a URL that is a state's name, which the engine logs and reports."""

from saltern import logs
from saltern.host.logins import find_logins, hide_logins
from saltern.registry import ReadContext


def conceal_logins(ctx: ReadContext, name: str) -> None:
    if logins := find_logins(name):
        ctx.secrets.add_decrypted(logins)
        logs.censor(hide_logins)
