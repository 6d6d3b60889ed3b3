"""One host of a roster, checked and completed from the settings."""

import os
import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from saltern.config import MasterConfig
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.config.unsupported import unsupported_restriction
from saltern.dialect.merging import merge
from saltern.errors import ConfigError, did_you_mean
from saltern.logs import Log

log = Log(__name__)

# OpenSSH puts a host and a user into `ProxyCommand` unquoted, so neither may mean more to a shell.
_Name = Annotated[str, Meta(pattern=r"\A(?!-)[\w.:@+%/-]*\Z")]
_Line = Annotated[str, Meta(pattern=r"\A[^\x00\r\n]*\Z")]
_TEXT_KEYS = ("host", "user", "sudo_user", "passwd", "priv_passwd", "sudo_passwd")
_FROM_SETTINGS = (
    *("user", "port", "priv", "passwd", "priv_passwd", "sudo", "sudo_user", "timeout"),
    *("identities_only", "remote_port_forwards", "python"),
)


class Host(Struct, kw_only=True):
    id: str
    host: _Name
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    user: _Name = ""
    default_user: _Name = "root"  # if neither the roster nor OpenSSH's config names one
    priv: _Line = ""
    priv_passwd: _Line = ""
    passwd: _Line = ""
    identities_only: bool = False
    sudo: bool = False
    sudo_user: _Name = ""
    sudo_passwd: _Line = ""
    tty: bool = False
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 60
    ssh_options: list[_Line] = []
    remote_port_forwards: _Line = ""
    thin_dir: _Line = ""
    set_path: _Line = ""
    python: _Line = ""
    cmd_umask: Annotated[int, Meta(ge=0, le=777)] | None = None
    ssh_pre_flight: str = ""
    ssh_pre_flight_args: str | list[str] = []
    minion_opts: dict[str, Any] = {}
    grains: dict[str, Any] = {}
    mine_functions: dict[str, Any] = {}

    def __repr__(self) -> str:
        return f"Host({self.id})"


def read_entry(name: str, entry: Any, config: MasterConfig) -> Host:
    """A fault is named without its value, which may be a password."""
    if not is_valid_id(name):
        raise ConfigError(f"A roster's id may hold {ID_RULE}")
    if isinstance(entry, str):
        entry = {"host": entry}
    if not isinstance(entry, dict | None):
        raise ConfigError("Its entry in the roster must be a host name or a mapping")
    own = {key: value for key, value in (entry or {}).items() if value is not None}
    given = merge(config.roster_defaults, own)
    for key in given.keys() - set(Host.__struct_fields__):
        hint = did_you_mean(str(key), Host.__struct_fields__)
        log.warning("%s: the roster's key '%s' has no effect.%s", name, key, hint)
    settings = {key: value for key in _FROM_SETTINGS if (value := getattr(config, f"ssh_{key}"))}
    values = {"host": name, "thin_dir": config.thin_dir} | settings | given | {"id": name}
    values |= {key: str(values[key]) for key in _TEXT_KEYS if type(values.get(key)) is int}
    if isinstance(values.get("ssh_options"), str):
        values["ssh_options"] = [values["ssh_options"]]
    try:
        host = msgspec.convert(values, Host, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(_explain(str(error))) from None
    return _completed(host, config)


def _completed(host: Host, config: MasterConfig) -> Host:
    host.ssh_options = [*host.ssh_options, *config.ssh_options]
    host.minion_opts = merge(config.ssh_minion_opts, host.minion_opts)
    if key := unsupported_restriction(host.minion_opts, "minion"):
        raise ConfigError(f"minion_opts: {key} restricts access, and Saltern does not support it")
    if not isinstance(grains := host.minion_opts.get("grains") or {}, dict):
        raise ConfigError("minion_opts: grains must be a mapping")
    host.grains = grains | host.grains
    # Salt's way to say that there is no file.
    host.priv = "" if host.priv == "agent-forwarding" else os.path.expanduser(host.priv)
    if host.priv and not os.access(host.priv, os.R_OK):
        raise ConfigError(f"Its private key {host.priv} is missing or cannot be read")
    return host


def _explain(message: str) -> str:
    problem, _, where = message.partition(" - at `")
    key = "".join(re.findall(r"\$\.(\w+)", where))
    if "matching regex" in problem:
        return f"The roster's '{key}' holds a character that it may not"
    return f"The roster's '{key}' is wrong: {problem.replace('`', '')}"
