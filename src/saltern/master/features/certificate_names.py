"""Telling a CA which of the names in a minion's request belong to no other minion.

Only the master knows the fleet. The CA signs no name that is left out, unless its policy grants it.
"""

import ipaddress
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from saltern.dialect.cpu_limit import CpuLimit
from saltern.dialect.values import as_list
from saltern.errors import SalternError
from saltern.master.fleet.directory import Directory
from saltern.messages.codec import unpack_value
from saltern.messages.jobs import Job

_SIGN_SSH = "ssh_pki.sign_remote_certificate"
SIGNERS = ("x509.sign_remote_certificate", _SIGN_SSH)
_KINDS = ("CN", "DNS", "IP", "mail", "URI", "dirName", "RID")


def free_names(job: Job, asker: str, directory: Directory) -> list[str]:
    if job.function == _SIGN_SSH:
        from saltern.modules.ssh_pki.policies import requested_names
    else:
        from saltern.modules.x509.subjects import requested_names

    written = job.args[1] if len(job.args) > 1 else job.kwargs.get("kwargs")
    # The CA says what is wrong with a malformed request.
    with suppress(SalternError), CpuLimit("A signing request"):
        if names := requested_names(written):
            return sorted(filter(_OtherMinions(asker, directory).leave_free, names))
    return []


class _OtherMinions:
    def __init__(self, asker: str, directory: Directory) -> None:
        self._asker, self._directory = asker.lower(), directory
        self._names = {name.partition("/")[0] for name in directory.names()} - {asker}
        self._ids = {name.lower() for name in self._names}
        self._short_ids = {name.partition(".")[0] for name in self._ids}

    def leave_free(self, name: str) -> bool:
        kind, _, value = name.partition(":")
        if kind not in _KINDS or "*" in value or (kind == "DNS" and "?" in value):
            return False
        value = unquote(value).lower()
        with suppress(ValueError):
            address = ipaddress.ip_address(value)
            return address.is_loopback or not self._have_address(str(address))
        # A URI or a mail address can name a host in any of its parts.
        return not any(map(self._have_name, {value, *re.findall(r"[\w.-]+", value)}))

    def _have_name(self, host: str) -> bool:
        """The longest id that a name begins with owns it: `db1` owns `db1.example.test`."""
        for prefix in _prefixes(host):
            if prefix in self._ids or prefix == self._asker:
                return prefix in self._ids
        return host.rstrip(".") in self._short_ids

    def _have_address(self, address: str) -> bool:
        for member in filter(None, map(self._directory.member, self._names)):
            if address.encode() in (packed := member.grains or b""):
                grains = unpack_value(packed)
                if isinstance(grains, dict) and any(
                    address in as_list(grains.get(key)) for key in ("ipv4", "ipv6")
                ):
                    return True
        return address in self._ids


def _prefixes(host: str) -> Iterator[str]:
    while host:
        yield host
        host = host.rpartition(".")[0]
