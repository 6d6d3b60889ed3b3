"""The `proxy` mapping of one device, checked."""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from saltern.config.proxy import ProxyConfig
from saltern.errors import ConfigError
from saltern.secrecy import MASK
from saltern.secrecy.forms import is_distinctive
from saltern.secrecy.redaction import Redactor

REFRESH_HINT = "then run saltutil.refresh_pillar"

_SECRET_KEY = re.compile(r"pass|secret|token|pkey|private|community|api_?key", re.IGNORECASE)


class Settings(Struct, frozen=True):
    type: str
    values: dict[str, Any]
    timeout: float
    always_alive: bool
    ids: list[str]

    def text(self, *keys: str) -> str:
        """The first of these synonyms that is set."""
        given = (self.values.get(key) for key in keys)
        return next((str(value) for value in given if value not in (None, "")), "")

    @property
    def host(self) -> str:
        return self.text("host", "hostname", "fqdn", "ip")

    @property
    def username(self) -> str:
        return self.text("username", "user")

    @property
    def password(self) -> str:
        return self.text("passwd", "password", "pass")

    @property
    def secrets(self) -> set[str]:
        return set(_secrets_in(self.values))

    def hide_secrets(self, text: str) -> str:
        """For a library's error, where even a short password is hidden if it stands as a word."""
        secrets = self.secrets
        for short in (secret for secret in secrets if not is_distinctive(secret)):
            text = re.sub(rf"(?<![\w.]){re.escape(short)}(?!\w)", MASK, text)
        return Redactor(secrets).text(text)

    def __repr__(self) -> str:
        return f"Settings({self.type})"


def read_settings(values: Any, config: ProxyConfig) -> Settings:
    """Raises ConfigError, in words that say what to do and quote no value."""
    if not values:
        raise ConfigError(
            f"Its pillar has no 'proxy' key. Give '{config.id}' one in the pillar top file, "
            f"with at least 'proxytype', {REFRESH_HINT}"
        )
    if not isinstance(values, dict):
        raise wrong("proxy", "a mapping that holds 'proxytype'")
    kind, ids = values.get("proxytype"), values.get("ids") or []
    timeout = values.get("timeout") or 60
    always_alive = values.get("always_alive", config.proxy_always_alive)
    if not isinstance(kind, str) or not kind.isidentifier():
        raise wrong("proxy:proxytype", "a name such as napalm, netmiko or dummy")
    if type(timeout) not in (int, float) or not 0 < timeout < 10**6:
        raise wrong("proxy:timeout", "a number of seconds")
    if not isinstance(always_alive, bool):
        raise wrong("proxy:always_alive", "True or False")
    if not isinstance(ids, list) or not all(type(each) in (str, int) for each in ids):
        raise wrong("proxy:ids", "a list of minion ids")
    own = {key: value for key, value in values.items() if key != "ids"}
    return Settings(kind, own, timeout, always_alive, list(dict.fromkeys(map(str, ids))))


def wrong(key: str, expected: str) -> ConfigError:
    return ConfigError(f"'{key}' must be {expected}. Correct the pillar, {REFRESH_HINT}")


def is_secret(key: object) -> bool:
    return _SECRET_KEY.search(str(key)) is not None


def _secrets_in(value: Any, is_hidden: bool = False) -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _secrets_in(each, is_hidden or is_secret(key))
    elif isinstance(value, list):
        for each in value:
            yield from _secrets_in(each, is_hidden)
    elif is_hidden and type(value) in (str, int, float) and value != "":
        yield str(value)
