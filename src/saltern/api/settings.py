"""The `rest_cherrypy` section of the master's config."""

import os
import re
from typing import Literal

import msgspec
from msgspec import Struct

from saltern.config import MasterConfig
from saltern.config.settings import Count, Port
from saltern.errors import ConfigError
from saltern.logs import Log

log = Log(__name__)


class Settings(Struct, frozen=True):
    host: str = "0.0.0.0"
    port: Port = 8000
    ssl_crt: str = ""
    ssl_key: str = ""
    ssl_chain: str = ""
    disable_ssl: bool = False
    root_prefix: str = "/"
    thread_pool: Count = 100
    max_request_body_size: Count = 2**20
    enable_sessions: bool = True
    webhook_url: str = "/hook"
    webhook_disable_auth: bool = False
    stats_disable_auth: bool = False
    metrics_disable_auth: bool = False
    authorized_ips: list[str] = []
    api_acl: dict[Literal["users"], dict[str, list[str]]] = {}
    trusted_proxies: list[str] = []
    cors_origin: list[str] | str = []
    app: str = ""
    app_path: str = "/app"
    static: str = ""
    static_path: str = "/static"

    @property
    def origins(self) -> list[str]:
        """The other sites whose pages may use the API, as a browser spells them."""
        given = self.cors_origin.split() if isinstance(self.cors_origin, str) else self.cors_origin
        usual_port = r"^(https://.*):443$|^(http://.*):80$"
        return [re.sub(usual_port, r"\1\2", origin.lower().rstrip("/")) for origin in given]

    def admits(self, user: str, address: str) -> bool:
        """Whether `api_acl` lets this user in from there."""
        users = self.api_acl.get("users")
        return not users or bool({address, "*"} & set(users.get(user, users.get("*", ()))))


def read_settings(config: MasterConfig) -> Settings:
    where = f"{config.conf_file}: rest_cherrypy"
    given = {key: value for key, value in config.rest_cherrypy.items() if value is not None}
    if not given:
        raise ConfigError(f"{where}: salt-api needs this section, with a port and a certificate")
    try:
        settings = msgspec.convert(given, Settings, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{where}: {error}") from None
    for key in sorted(given.keys() - set(Settings.__struct_fields__)):
        if key.startswith("ssl_"):  # client certificates
            raise ConfigError(
                f"{where}: {key}: this setting restricts access and Saltern does not support it"
            )
        log.warning("The setting rest_cherrypy:%s has no effect on Saltern.", key)
    if not settings.disable_ssl and not (settings.ssl_crt and settings.ssl_key):
        raise ConfigError(
            f"{where}: set ssl_crt and ssl_key, or 'disable_ssl: True' to send passwords and "
            "tokens in the clear"
        )
    for origin in settings.origins:
        if not re.fullmatch(r"https?://[\w.:\[\]-]+", origin):
            raise ConfigError(f"{where}: cors_origin: expected https://HOST[:PORT], not '{origin}'")
    if settings.app and not os.path.isfile(settings.app):
        raise ConfigError(f"{where}: app: {settings.app} is not a file")
    if settings.static and not os.path.isdir(settings.static):
        raise ConfigError(f"{where}: static: {settings.static} is not a folder")
    return settings
