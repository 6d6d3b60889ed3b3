"""A `Saltfile`: a project's own defaults for each command's options."""

import optparse
import os
from typing import Any

from saltern.cli.command import Options, Parser, complain
from saltern.config import MasterConfig
from saltern.config.files import read_settings
from saltern.config.proxy import ProxyConfig
from saltern.errors import ConfigError, did_you_mean

_SETTINGS = {*MasterConfig.__struct_encode_fields__, *ProxyConfig.__struct_encode_fields__}


def fill_options(parser: Parser, options: Options, path: str) -> dict[str, Any]:
    """Set the options that were left out, and give the keys that name none: the settings."""
    program = parser.get_prog_name()
    section = read_settings(path).get(program) or {}
    if not isinstance(section, dict):
        raise ConfigError(f"{path}: {program}: expected a mapping of options")
    known, settings = _options_by_key(parser), {}
    for key, value in section.items():
        if option := known.get(key):
            dest = str(option.dest)
            if value is not None and getattr(options, dest) == parser.defaults.get(dest):
                setattr(options, dest, _value(option, key, value, path, parser.defaults.get(dest)))
        elif key not in _SETTINGS and program != "salt-ssh":  # its templates can read any key
            hint = did_you_mean(str(key), [*known, *_SETTINGS])
            complain(f"{path}: {program}: '{key}' is neither an option nor a setting.{hint}")
        else:
            settings[str(key)] = value
    options.config_dir = options.config_dir and os.path.expanduser(options.config_dir)
    return settings


def first_trusted(paths: list[str], program: str) -> str | None:
    """Options can run commands, so a file that someone left in a shared folder is refused."""
    for path in paths:
        if str(os.stat(path).st_uid) in ("0", str(os.getuid()), os.environ.get("SUDO_UID")):
            return path
        if _has_section(path, program):
            raise ConfigError(
                f"{os.path.abspath(path)} is another user's. To use it, name it with --saltfile"
            )
    return None


def _has_section(path: str, program: str) -> bool:
    try:
        return program in read_settings(path)
    except ConfigError:
        return False


def _options_by_key(parser: Parser) -> dict[str, optparse.Option]:
    """By each long name that is not a setting's, and by the name under which it is stored."""
    options = [option for option in parser.all_options() if option.dest]
    named = {
        name[2:].replace("-", "_"): option
        for option in options
        for name in str(option).split("/")
        if name.startswith("--")
    }
    stored = {str(option.dest): option for option in options}
    return {key: option for key, option in named.items() if key not in _SETTINGS} | stored


def _value(option: optparse.Option, key: str, value: Any, path: str, default: Any) -> Any:
    if key == option.dest or option.action not in ("store_const", "store_false"):
        return _checked(option, value, path)
    if not isinstance(value, bool):
        raise ConfigError(f"{path}: {key}: expected True or False")
    return (option.action == "store_const" and option.const) if value else default


def _checked(option: optparse.Option, value: Any, path: str) -> Any:
    if option.action == "append":
        return [str(each) for each in (value if isinstance(value, list) else [value])]
    if not option.takes_value():
        if option.action in ("store_true", "store_false") and not isinstance(value, bool):
            raise ConfigError(f"{path}: {option.dest}: expected True or False")
        return value
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    try:
        return option.check_value(str(option.dest), text)
    except optparse.OptionValueError as error:
        raise ConfigError(f"{path}: {str(error).removeprefix('option ')}") from None
