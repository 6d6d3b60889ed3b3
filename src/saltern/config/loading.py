"""From config files to validated settings."""

import os
import re
from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec

from saltern.config.files import ConfigFiles
from saltern.config.identity import find_minion_id
from saltern.config.settings import Config, MasterConfig, MinionConfig
from saltern.config.unsupported import refuse_unsupported_restrictions
from saltern.errors import ConfigError, did_you_mean

C = TypeVar("C", bound=Config)

_ROOTED = ("pki_dir", "cachedir", "sock_dir", "pidfile", "extension_modules", "log_file")
# Read with `config.get`, where a default would hide what grains or pillar say.
_LOOKED_UP_KEYS = {"cmd_blacklist_glob", "cmd_whitelist_glob"}
# Their readers check these, and SaltGUI reads its own.
_READ_ELSEWHERE = ("auth.ldap.", "auth.oidc.", "auth.pam.service", "saltgui_")
_LOADER_KEYS = ("include", "default_include")
_SECRET_KEYS = ("store", "sharedsecret", "_password", "_passwd", "roster_defaults")
_OLD_NAMES = {
    "environment": "saltenv",
    "master_shuffle": "random_master",
    "log_datefmt_console": "log_datefmt",
}
_TYPE_WORDS = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "True or False",
    "array": "a list",
    "object": "a mapping",
    "null": "nothing",
}


def default_config_dir() -> str:
    if configured := os.environ.get("SALT_CONFIG_DIR"):
        return configured
    return "/usr/local/etc/salt" if os.uname().sysname == "FreeBSD" else "/etc/salt"


def load_master(config_dir: str | None = None, **overrides: Any) -> MasterConfig:
    """Read `master` and its includes. `overrides` win over the files."""
    config = load_role(MasterConfig, "master", config_dir, overrides)
    config.id = config.id or f"{os.uname().nodename}_master"
    config.interface = config.interface.strip("[]")
    if config.ipv6 and config.interface == "0.0.0.0":
        config.interface = "::"
    return config


def load_minion(config_dir: str | None = None, **overrides: Any) -> MinionConfig:
    """Read `minion` and its includes. `overrides` win over the files."""
    config = load_role(MinionConfig, "minion", config_dir, overrides)
    config.id = find_minion_id(config)
    return config


def ignored_key_warnings(config: Config, extensions: Sequence[str] = ()) -> list[str]:
    """One line for each key in the files that neither Saltern nor an extension acts on."""
    known = {*config.__struct_encode_fields__, *_LOADER_KEYS, *_OLD_NAMES} - {"raw", "conf_file"}
    known |= _LOOKED_UP_KEYS
    return [
        f"The setting '{key}' has no effect on Saltern, though templates can read it."
        + did_you_mean(key, known)
        for key, value in config.raw.items()
        if key not in known
        and not str(key).startswith(_READ_ELSEWHERE)
        and str(key).partition(".")[0] not in extensions
        and not (isinstance(value, dict) and "driver" in value)  # an SDB profile
    ]


def load_role(
    kind: type[C], role: str, config_dir: str | None, overrides: dict[str, Any], *includes: str
) -> C:
    if config_dir and not os.path.isdir(config_dir):
        raise ConfigError(f"The config folder {config_dir} does not exist")
    named = None if config_dir else os.environ.get(f"SALT_{role.upper()}_CONFIG")
    main = os.path.abspath(named or os.path.join(config_dir or default_config_dir(), role))
    files = ConfigFiles(main, f"{role}.d/*.conf")
    files.include(list(includes), main)
    refuse_unsupported_restrictions(files, role)
    return build_config(kind, role, files, overrides)


def build_config(kind: type[C], role: str, files: ConfigFiles, overrides: dict[str, Any]) -> C:
    """A daemon uses `load_role`, which also refuses the restrictions that it cannot enforce."""
    given = {_OLD_NAMES.get(key, key): value for key, value in files.values.items()} | overrides
    # A key with nothing after it means the default, as it mostly does in Salt.
    values = {key: _loosen(key, value) for key, value in given.items() if value is not None}
    try:
        config = msgspec.convert(values | {"conf_file": files.main, "raw": {}}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(_explain(str(error), kind, files, given)) from None
    config.raw = files.values
    _place_paths(config, role)
    _anchor_folders(config)
    return config


def _loosen(key: str, value: Any) -> Any:
    """Accept the other spellings that Salt does."""
    if key == "id" and isinstance(value, int | float):
        return str(value)
    if key.startswith("log_level") and isinstance(value, str):
        return {"warn": "warning"}.get(value.lower(), value.lower())
    if key in ("file_ignore_glob", "file_ignore_regex", "ssh_options") and isinstance(value, str):
        return [value]
    if key in ("file_roots", "pillar_roots") and isinstance(value, dict):
        return {
            str(env): [roots] if isinstance(roots, str) else roots or []
            for env, roots in value.items()
        }
    return value


def _explain(message: str, kind: type[Config], files: ConfigFiles, given: dict[str, Any]) -> str:
    problem, _, where = message.partition(" - at `")
    key = re.findall(r"\$\.(\w+)", where)[0]
    if problem.startswith("Invalid enum value"):
        choices = re.findall(r"'(\w+)'", str(_annotation(kind, key)))
        problem = f"Expected one of {', '.join(choices)}"
    problem = re.sub(
        r"`([^`]+)`",
        lambda types: " or ".join(_TYPE_WORDS.get(name, name) for name in types[1].split(" | ")),
        problem.partition(", got")[0],
    )
    inside = "" if where == f"$.{key}`" else " for each entry"
    origin = files.origins.get(key, "the command line")
    got = "" if key.endswith(_SECRET_KEYS) else f", got {given[key]!r:.200}"
    return f"{origin}: {key}: {problem[0].lower()}{problem[1:]}{inside}{got}"


def _annotation(kind: type[Config], key: str) -> object:
    return next(field.type for field in msgspec.structs.fields(kind) if field.name == key)


def _place_paths(config: Config, role: str) -> None:
    etc = "/usr/local/etc" if os.uname().sysname == "FreeBSD" else "/etc"
    config.root_dir = os.path.abspath(os.path.expanduser(config.root_dir))
    config.pki_dir = config.pki_dir or f"{etc}/salt/pki/{role}"
    config.cachedir = config.cachedir or f"/var/cache/salt/{role}"
    config.sock_dir = config.sock_dir or f"/var/run/salt/{role}"
    config.pidfile = config.pidfile or f"/var/run/salt-{role}.pid"
    config.log_file = config.log_file or f"/var/log/salt/{role}"
    config.extension_modules = config.extension_modules or f"{config.cachedir}/extmods"
    for key in (
        *_ROOTED,
        "autosign_file",
        "autoreject_file",
        "syndic_log_file",
        "syndic_pidfile",
        "api_logfile",
        "ssh_log_file",
        "api_pidfile",
    ):
        if path := getattr(config, key, None):
            setattr(config, key, under_root(config.root_dir, path))


def _anchor_folders(config: Config) -> None:
    """Workers run in `/`, where a relative pillar root would give an empty pillar."""

    def anchored(folders: list[str]) -> list[str]:
        return [path if os.path.isabs(path) else os.path.abspath(path) for path in folders]

    for key in config.__struct_fields__:
        if key.endswith("_dirs"):
            setattr(config, key, anchored(getattr(config, key)))
        elif key in ("file_roots", "pillar_roots"):
            roots = getattr(config, key)
            setattr(config, key, {env: anchored(folders) for env, folders in roots.items()})


def under_root(root_dir: str, path: str) -> str:
    """Put `path` below `root_dir`, unless it is there already or is a URL."""
    path = os.path.expanduser(path)
    if "://" in path or path.startswith(root_dir.rstrip("/") + "/"):
        return path
    return os.path.join(root_dir, path.lstrip("/"))
