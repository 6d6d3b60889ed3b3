"""A node's settings without their secrets."""

from typing import Any

from saltern.config import Config
from saltern.messages.codec import pack
from saltern.messages.link import MAX_SETTINGS_BYTES
from saltern.secrecy import MASK
from saltern.secrecy.names import secret_names
from saltern.secrecy.shapes import evident_secrets

_PATHS = ("conf_file", "root_dir", "pki_dir", "cachedir", "sock_dir", "extension_modules")
_LISTS_OF_NAMES = ("secret_keys", "secret_keys_except", "secret_stores")
# These can hold a credential under any key, or in a command.
_MAY_HOLD_SECRETS = (
    *("engines", "ext_pillar", "external_auth", "gitfs_remotes", "nacl.config", "proxy"),
    *("master_tops", "schedule", "ssh_minion_opts", "store"),
)


def without_secrets(config: Config, settings: dict[str, Any]) -> dict[str, Any]:
    """A setting with a secret anywhere in it is replaced as a whole by the mask."""
    names = secret_names(config)

    def is_secret(key: str, value: Any) -> bool:
        if not value or key in _LISTS_OF_NAMES:
            return False
        is_named = key in _MAY_HOLD_SECRETS or names.values_in({key: value})
        return bool(is_named or any(evident_secrets(value)))

    return {key: MASK if is_secret(key, value) else value for key, value in settings.items()}


def report_settings(config: Config) -> bytes:
    """What a minion tells its master, so that `opts` and `config.get` can be answered there."""
    paths = {key: getattr(config, key) for key in (*_PATHS, "pidfile", "log_file")}
    settings = without_secrets(config, config.raw) | paths
    for key in sorted(settings, key=lambda key: -len(pack(settings[key]))):
        if len(packed := pack(settings)) <= MAX_SETTINGS_BYTES:
            return packed
        settings[key] = MASK
    return b""
