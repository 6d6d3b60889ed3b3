"""Classifying and describing the errors of device libraries, which share no base class."""

import re

from saltern.errors import ConfigError, SalternError, socket_fault
from saltern.proxy.status import State

_REFUSED_CLASS = re.compile("Authenticat|AuthError|Unauthorized")
_REFUSED_TEXT = re.compile(
    r"authentication (to device )?fail|unauthorized|login (failed|incorrect)|"
    r"(invalid|bad|wrong) (credentials|password)|failed to enter enable mode",
    re.IGNORECASE,
)


def state_after(error: BaseException) -> State:
    """The state that a failed attempt to connect leads to."""
    if isinstance(error, ConfigError):
        return "misconfigured"
    return "auth_failed" if any(map(_is_refused_login, _chain(error))) else "down"


def describe_fault(error: BaseException) -> str:
    """One line. Netmiko's errors run to a page of advice."""
    if isinstance(error, OSError) and error.errno:
        return socket_fault(error)
    text = " ".join(str(error).partition("Common causes")[0].split())
    if isinstance(error, SalternError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _is_refused_login(error: BaseException) -> bool:
    names = " ".join(kind.__name__ for kind in type(error).__mro__)
    return bool(_REFUSED_CLASS.search(names) or _REFUSED_TEXT.search(str(error)))


def _chain(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (earlier := chain[-1].__cause__ or chain[-1].__context__) and earlier not in chain:
        chain.append(earlier)
    return chain
