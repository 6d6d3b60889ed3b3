"""The `proxy` config file, read once for each device that a `salt-proxy` serves."""

import os
from typing import Annotated, Any, Literal

from msgspec import Meta

from saltern.config.files import ConfigFiles
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.config.loading import load_role
from saltern.config.settings import Count, MinionConfig
from saltern.errors import ConfigError

Span = Annotated[float, Meta(gt=0, le=10**8)]


class ProxyConfig(MinionConfig, kw_only=True):
    """One device's settings. Its key, cache and modules are in folders named after it."""

    proxy: dict[str, Any] = {}  # outranks pillar's
    metaproxy: Literal["proxy", "deltaproxy"] = "proxy"  # `ids` works with either
    proxy_always_alive: bool = True
    proxy_keep_alive: bool = True
    proxy_keep_alive_interval: Span = 1  # minutes
    proxy_backoff_max: Span = 60
    proxy_login_backoff: Span = 900
    proxy_max_concurrent: Count = 64
    proxy_allow_host_functions: list[str] = []

    @property
    def own_dir(self) -> str:
        """Where this device's own settings, and its `grains` file, are kept."""
        return os.path.join(os.path.dirname(self.conf_file), "proxy.d", self.id)


def load_proxy(
    config_dir: str | None, proxy_id: str, *, is_member: bool = False, **overrides: Any
) -> ProxyConfig:
    """Read `proxy`, `proxy.d/*.conf` and `proxy.d/ID/*.conf`.

    A member is a device from another's `ids`. The shared files' `proxy` setting is not about it.
    """
    if not is_valid_id(proxy_id):
        raise ConfigError(f"The proxy id {proxy_id!r} cannot be used: it may hold {ID_RULE}")
    own_files = f"proxy.d/{proxy_id}/[!_]*.conf"  # the scheduler reads its own `_schedule.conf`
    config = load_role(ProxyConfig, "proxy", config_dir, overrides | {"id": proxy_id}, own_files)
    if config.is_masterless:
        raise ConfigError(f"{config.conf_file}: a proxy needs a master for its pillar and files")
    if is_member:
        own = ConfigFiles(os.path.join(config.own_dir, "proxy"), "*.conf").values.get("proxy")
        config.proxy = own if isinstance(own, dict) else {}
    config.raw.pop("proxy", None)
    config.pki_dir = os.path.join(config.pki_dir, proxy_id)
    config.cachedir = os.path.join(config.cachedir, proxy_id)
    if "extension_modules" in config.raw:
        config.extension_modules = os.path.join(config.extension_modules, proxy_id)
    else:
        config.extension_modules = os.path.join(config.cachedir, "extmods")
    if "pidfile" not in config.raw | overrides:
        config.pidfile = f"{config.pidfile.removesuffix('.pid')}-{proxy_id}.pid"
    return config
