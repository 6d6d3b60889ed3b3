"""The master's `auth.ldap.*` settings."""

import re
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from saltern.config import MasterConfig
from saltern.config.prefixed import read_prefixed
from saltern.config.settings import Port
from saltern.errors import ConfigError

USERNAME = re.compile(r"\{\{\s*username\s*\}\}")


class LdapSettings(Struct, frozen=True):
    uri: str = ""
    server: str = "localhost"
    port: Port | None = None
    tls: bool = False
    starttls: bool = True  # for ldap://, which would otherwise send passwords in the clear
    no_verify: bool = False
    ca_file: str = ""
    basedn: str = ""
    scope: Literal[0, 1, 2] = 2
    binddn: str = ""
    bindpw: str = ""
    filter: str = ""
    anonymous: bool = False
    auth_by_group_membership_only: bool = False
    groupou: str = "Groups"
    groupclass: str = "posixGroup"
    groupattribute: str = "memberOf"
    accountattributename: str = "memberUid"
    persontype: str = "person"
    activedirectory: bool = False
    freeipa: bool = False
    group_basedn: str = ""
    group_filter: str = ""

    @property
    def uris(self) -> list[str]:
        host = f"[{self.server}]" if ":" in self.server else self.server
        port = f":{self.port}" if self.port else ""
        own = f"{'ldaps' if self.tls else 'ldap'}://{host}{port}"
        return self.uri.replace(",", " ").split() or [own]

    @property
    def binds_directly(self) -> bool:
        """Whether `binddn` is the user's own, so that nothing is searched before the bind."""
        return bool(self.binddn and not self.bindpw)


def read_ldap_settings(config: MasterConfig) -> LdapSettings:
    settings = read_prefixed(config, "auth.ldap.", LdapSettings)
    if fault := _fault(settings):
        raise ConfigError(f"{config.conf_file}: auth.ldap.{fault}")
    return settings


def _fault(settings: LdapSettings) -> str | None:
    if settings.anonymous and settings.auth_by_group_membership_only:
        return "auth_by_group_membership_only: with 'anonymous', no password would be checked"
    if not all(map(_is_usable, settings.uris)):
        return "uri: expected ldap://HOST[:PORT] or ldaps://HOST[:PORT]"
    if settings.bindpw and not settings.binddn:
        return "bindpw: it needs a binddn"
    if settings.freeipa and not (settings.group_basedn and settings.group_filter):
        return "freeipa: it needs group_basedn and group_filter"
    for name in ("binddn", "filter", "group_filter"):
        if re.search(r"\{[{%]", USERNAME.sub("", getattr(settings, name))):
            return f"{name}: only {{{{ username }}}} can be filled in"
    name = "binddn" if settings.binds_directly else "filter"
    if not USERNAME.search(getattr(settings, name)):
        return f"{name}: without {{{{ username }}}}, one password would fit every name"
    return None


def _is_usable(uri: str) -> bool:
    try:
        parts = urlsplit(uri)
        return parts.scheme in ("ldap", "ldaps") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
