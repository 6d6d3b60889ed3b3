"""A program: reads `[settings, user, password]`, and prints `[name, groups]`, or null."""

import json
import re
import ssl
import sys
import unicodedata
from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple
from urllib.parse import urlsplit

import ldap3
import msgspec
from ldap3.core import exceptions
from ldap3.utils.conv import escape_filter_chars
from ldap3.utils.dn import escape_rdn

from saltern.master.access.ldap_settings import USERNAME, LdapSettings

_TIMEOUT = 8  # for each step, which leaves time to try another server
_SCOPES: tuple[Literal["BASE", "LEVEL", "SUBTREE"], ...] = ("BASE", "LEVEL", "SUBTREE")
_BASE, _SUBTREE = 0, 2


class Entry(NamedTuple):
    dn: str
    attributes: Any  # lists of bytes, by names in any letter case

    def values(self, *names: str) -> list[str]:
        found = (value for name in names for value in self.attributes.get(name) or ())
        return [value.decode(errors="replace") for value in found]


class _Tls(ldap3.Tls):
    """ldap3 checks a host's name with code that Python has dropped, so let OpenSSL do that."""

    def __init__(self, settings: LdapSettings) -> None:
        super().__init__()
        self._context = ssl.create_default_context(cafile=settings.ca_file or None)
        if settings.no_verify:
            self._context.check_hostname, self._context.verify_mode = False, ssl.CERT_NONE

    def wrap_socket(self, connection: Any, do_handshake: bool = False) -> None:
        host = connection.server.host
        connection.socket = self._context.wrap_socket(connection.socket, server_hostname=host)


class Directory:
    def __init__(self, settings: LdapSettings, uri: str) -> None:
        self._settings, where = settings, urlsplit(uri)
        is_ldaps, tls = where.scheme == "ldaps", _Tls(settings)
        server = ldap3.Server(
            where.hostname or "",
            where.port or (636 if is_ldaps else 389),
            use_ssl=is_ldaps,
            tls=tls,
            get_info="NO_INFO",
            connect_timeout=_TIMEOUT,
        )
        # Following a referral would hand the password to whichever server it names.
        self._connection: Any = ldap3.Connection(
            server, auto_referrals=False, raise_exceptions=True, receive_timeout=_TIMEOUT
        )
        self._connection.open()
        wants_starttls = not is_ldaps and (settings.starttls or settings.tls)
        if wants_starttls and not self._connection.start_tls(read_server_info=False):
            raise exceptions.LDAPStartTLSError("StartTLS was refused")

    def log_in(self, typed: str, password: str) -> tuple[str, list[str]] | None:
        settings = self._settings
        if settings.binds_directly:
            dn = _filled(settings.binddn, typed, escape_rdn)
            user = self._own_entry(dn, typed) if self._bind(dn, password) else None
        else:
            self._bind_for_searches()
            user = self._only(_filled(settings.filter, typed), settings.scope)
            user = user if user and self._bind(user.dn, password) else None
            self._bind_for_searches()
        name = user and self._name_of(user, typed)
        return (name, sorted(set(self._groups(user, name)))) if user and name else None

    def _bind(self, dn: str, password: str) -> bool:
        if not (dn and password):  # a server takes that for an anonymous bind, and says yes
            return False
        connection = self._connection
        # As bytes, or ldap3 would normalize the password.
        connection.authentication, connection.user = ldap3.SIMPLE, dn
        connection.password = password.encode()
        try:
            return bool(connection.bind(read_server_info=False))
        except (
            exceptions.LDAPInvalidCredentialsResult,
            exceptions.LDAPInvalidDNSyntaxResult,
            exceptions.LDAPNoSuchObjectResult,
        ):
            return False

    def _bind_for_searches(self) -> None:
        if self._settings.bindpw and not self._bind(self._settings.binddn, self._settings.bindpw):
            raise exceptions.LDAPBindError("auth.ldap.binddn or auth.ldap.bindpw is wrong")

    def _own_entry(self, dn: str, typed: str) -> Entry | None:
        settings = self._settings
        if settings.activedirectory:  # it also binds by names that are no DN
            name = escape_filter_chars(typed)
            query = f"({settings.accountattributename}={name})(objectClass={settings.persontype})"
            return self._only(f"(&{query})", _SUBTREE)
        found = self._search(dn, "(objectClass=*)", _BASE) if "=" in settings.binddn else []
        return found[0] if found else Entry(dn, {})

    def _name_of(self, user: Entry, typed: str) -> str | None:
        """A directory ignores case and more, but rules and blacklists need one spelling."""
        for value in user.values(*self._naming_attributes()):
            if _folded(value) == _folded(typed):
                return value
        return _folded(typed) if typed.isascii() else None

    def _naming_attributes(self) -> list[str]:
        settings = self._settings
        template = settings.binddn if settings.binds_directly else settings.filter
        named = re.findall(rf"([\w-]+)={USERNAME.pattern}", template)
        return [*named, settings.accountattributename]

    def _groups(self, user: Entry, name: str) -> Iterable[str]:
        settings, member = self._settings, self._settings.accountattributename
        dn, kind = escape_filter_chars(user.dn), f"(objectClass={settings.groupclass})"
        if settings.activedirectory:
            for group in self._search(settings.basedn, f"(&(member={dn}){kind})"):
                yield from group.values("cn")[:1]
        elif settings.freeipa:
            for group in self._search(settings.group_basedn, _filled(settings.group_filter, name)):
                if name in map(_first_value, group.values(member, settings.groupattribute)):
                    yield _first_value(group.dn)
        else:
            base = f"ou={settings.groupou},{settings.basedn}" if settings.groupou else None
            query = f"(&(|({member}={escape_filter_chars(name)})({member}={dn})){kind})"
            for entry in self._search(base or settings.basedn, query):
                if _folded(entry.dn) == _folded(user.dn):  # its `cn` is no group
                    yield from map(_first_value, entry.values(settings.groupattribute))
                else:
                    yield from entry.values("cn")[:1]

    def _only(self, query: str, scope: int) -> Entry | None:
        found = self._search(self._settings.basedn, query, scope)
        return found[0] if len(found) == 1 else None

    def _search(self, base: str, query: str, scope: int = _SUBTREE) -> list[Entry]:
        connection = self._connection
        wanted = list({"cn", self._settings.groupattribute, *self._naming_attributes()})
        query = query if query.startswith("(") else f"({query})"
        try:
            connection.search(base, query, _SCOPES[scope], attributes=wanted)
        except exceptions.LDAPNoSuchObjectResult:
            return []
        if connection.result["result"]:  # such as a limit on size, for which ldap3 raises nothing
            raise exceptions.LDAPException(f"a search gave {connection.result['description']}")
        entries = (each for each in connection.response if each["type"] == "searchResEntry")
        return [Entry(each["dn"], each["raw_attributes"]) for each in entries]


def _filled(template: str, name: str, escape: Callable[[str], str] = escape_filter_chars) -> str:
    return USERNAME.sub(lambda _: escape(name), template)


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def _first_value(dn: str) -> str:
    """`ops` of `cn=ops,dc=example`. Escapes stay, so `cn=ops\\,x` is never taken for it."""
    return re.sub(r"^[\w-]+=((?:\\.|[^\\,])*).*", r"\1", dn, flags=re.DOTALL)


def main() -> None:
    given, user, password = json.load(sys.stdin)
    settings, problems = msgspec.convert(given, LdapSettings), []
    for uri in settings.uris:
        try:
            print(json.dumps(Directory(settings, uri).log_in(user, password)))
        except (exceptions.LDAPException, OSError) as error:
            problems.append(f"{uri}: {error}")
        else:
            return
    sys.exit("; ".join(problems))


if __name__ == "__main__":
    main()
