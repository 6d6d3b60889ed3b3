"""Salt settings that restrict access and that Saltern lacks. Ignoring one would be unsafe."""

from typing import Any

from saltern.config.files import ConfigFiles
from saltern.errors import ConfigError

_DISABLING = (
    "disable_auths",
    "disable_fileservers",
    "disable_matchers",
    "disable_netapis",
    "disable_proxys",
    "disable_sdbs",
    "disable_serializers",
    "disable_wheels",
)

# Each key is harmless while it is false or empty.
_RESTRICTIONS = {
    "master": (
        "client_acl",
        "client_acl_blacklist",
        "publish_signing_key",
        "require_minion_sign_messages",
        "drop_messages_signature_fail",
        "ssl",
        "sudo_acl",
        "eauth_acl_module",
        "disable_modules",
        "whitelist_modules",
        "mine_get",
        *_DISABLING,
        "decrypt_pillar",
    ),
    "minion": (
        "verify_master_pubkey_sign",
        "always_verify_signature",
        "ssl",
        "sudo_user",
        "minion_blackout",
        *_DISABLING,
        "decrypt_pillar",
    ),
}


def unsupported_restriction(values: dict[str, Any], role: str) -> str | None:
    keys = _RESTRICTIONS["minion" if role == "proxy" else role]
    return next((key for key in keys if values.get(key)), None)


def refuse_unsupported_restrictions(files: ConfigFiles, role: str) -> None:
    if key := unsupported_restriction(files.values, role):
        raise ConfigError(
            f"{files.origins[key]}: {key}: this setting restricts access and Saltern does "
            "not support it. Remove it if you can do without it."
        )
