"""What this host is called, found without waiting long for DNS."""

import _socket
import _thread
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from saltern.logs import Log

T = TypeVar("T")
log = Log(__name__)

PATIENCE = 1.5  # seconds; the resolver's own is 5 for each server and attempt


def look_up(name: str) -> tuple[str, list[str]]:
    """A name's canonical form and its addresses.

    One query for both families, so that a name in /etc/hosts never goes to DNS.
    """
    query = name.encode() if name.isascii() else name  # text would load the IDNA codec
    answers = _socket.getaddrinfo(query, None, 0, _socket.SOCK_STREAM, 0, _socket.AI_CANONNAME)
    return answers[0][3] or name, list(dict.fromkeys(str(answer[4][0]) for answer in answers))


def name_grains(
    hostname: str,
    resolve: Callable[[str], tuple[str, list[str]]] = look_up,
    patience: float = PATIENCE,
    recall: Callable[[str], tuple[str, list[str]] | None] = lambda hostname: None,
) -> dict[str, Any]:
    """`recall` gives the last answer, for when DNS gives none. "No such name" is an answer."""

    def answer(name: str) -> tuple[str, list[str]]:
        try:
            return resolve(name)
        except _socket.gaierror as error:
            if error.errno not in (_socket.EAI_NONAME, getattr(_socket, "EAI_NODATA", None)):
                raise
            return name, []

    found = _ask(answer, [hostname], patience).get(hostname)
    fqdn, addresses = found or recall(hostname) or (hostname, [])
    host, _, domain = fqdn.partition(".")
    return {
        "localhost": hostname,
        "fqdn": fqdn,
        "host": host,
        "domain": domain,
        "fqdn_ip4": [address for address in addresses if ":" not in address],
        "fqdn_ip6": [address for address in addresses if ":" in address],
    }


def reverse_names(addresses: Sequence[str]) -> list[str]:
    """The names that this host's addresses resolve to."""
    answers = _ask(_socket.gethostbyaddr, addresses, 2 * PATIENCE).values()
    return sorted(
        {next((n for n in (name, *aliases) if "." in n), name) for name, aliases, _ in answers}
    )


def _ask(resolve: Callable[[str], T], questions: Sequence[str], patience: float) -> dict[str, T]:
    """The answers that arrive in time. The resolver cannot be interrupted, only left behind."""
    answers: dict[str, T] = {}

    def work(share: Sequence[str], busy: _thread.LockType) -> None:
        for question in share:
            with suppress(OSError, UnicodeError):
                answers[question] = resolve(question)
        busy.release()

    workers = [_thread.allocate_lock() for _ in questions[:16]]
    for first, busy in enumerate(workers):
        busy.acquire()
        _thread.start_new_thread(work, (questions[first :: len(workers)], busy))
    deadline = time.monotonic() + patience
    if not all(busy.acquire(timeout=max(0, deadline - time.monotonic())) for busy in workers):
        log.warning("DNS did not answer in %g s, so the fqdn grains may be old or short", patience)
    return answers.copy()
