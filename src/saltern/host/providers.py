"""Choosing among the implementations of a subject, such as `pkg`, by Salt's names for them."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from saltern.errors import CommandError

T = TypeVar("T")


def choose_provider(
    subject: str, configured: Mapping[str, str], known: Mapping[str, T], detect: Callable[[], str]
) -> T:
    """The one that the config's `providers` names, or else the one that `detect` names."""
    name = configured.get(subject) or detect()
    if name not in known:
        cause = f"There is no provider '{name}' for" if name else "This system has no provider for"
        raise CommandError(
            f"{cause} {subject}. 'providers' in the config may name one of: {', '.join(known)}"
        )
    return known[name]
