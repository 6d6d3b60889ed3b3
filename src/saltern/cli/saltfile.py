"""A `Saltfile`: a project's own defaults for each command's options."""

import optparse
import os
from typing import Any

from saltern.cli.command import Options, Parser
from saltern.config.files import read_settings
from saltern.errors import ConfigError


def parse_with_saltfile(
    parser: Parser, arguments: list[str] | None = None
) -> tuple[Options, list[str], dict[str, Any]]:
    """Add `--saltfile` and parse. Also give the file's keys that name no option: its settings."""
    parser.add_option("--saltfile", metavar="FILE", help="default: ./Saltfile, ~/.salt/Saltfile")
    options, words = parser.parse_args(arguments)
    if not (path := options.saltfile or os.environ.get("SALT_SALTFILE") or _find()):
        return options, words, {}
    section = read_settings(path).get(parser.get_prog_name()) or {}
    if not isinstance(section, dict):
        raise ConfigError(f"{path}: {parser.get_prog_name()}: expected a mapping of options")
    groups: list[Any] = [parser, *parser.option_groups]
    known = {option.dest: option for group in groups for option in group.option_list}
    for key, value in section.items():
        is_left_out = key in known and getattr(options, key) == parser.defaults.get(key)
        if is_left_out and value is not None:
            setattr(options, key, _checked(known[key], value, path))
    return options, words, {str(key): value for key, value in section.items() if key not in known}


def _find() -> str | None:
    """Options can run commands, so a file that someone left in a shared folder is refused."""
    for path in ("Saltfile", os.path.expanduser("~/.salt/Saltfile")):
        if os.path.isfile(path):
            trusted = ("0", str(os.getuid()), os.environ.get("SUDO_UID"))
            if str(os.stat(path).st_uid) not in trusted:
                raise ConfigError(
                    f"{os.path.abspath(path)} is another user's. To use it, name it with --saltfile"
                )
            return path
    return None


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
