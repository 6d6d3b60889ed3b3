"""What every command has in common: options, logging, and how it ends.

Salt's commands take options anywhere among the words, as `optparse` does and `argparse` does not.
"""

import io
import optparse
import os
import pwd
import sys
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn

from saltern import SALT_VERSION, __version__, logs, startup
from saltern.config import Config
from saltern.dialect.values import as_seconds
from saltern.errors import ArgumentError, ConfigError, SalternError, describe_os_error

Options = optparse.Values

INTERRUPTED = 130
_DEPENDENCIES = ("cryptography", "dulwich", "Jinja2", "msgspec", "psutil", "PyYAML", "pyzmq")


class UsageError(ArgumentError):
    """An option has a value that the command cannot use."""

    retcode = 2


class Parser(optparse.OptionParser):
    crashes_hard: ClassVar[bool] = False  # set once the command line has been read

    def __init__(self, name: str, usage: str, description: str, examples: str = "") -> None:
        super().__init__(f"%prog {usage}", prog=name, description=description, epilog=examples)
        self.add_option("--version", action="callback", callback=_version, help="show the version")
        self.add_option(
            "-V",
            "--versions-report",
            action="callback",
            callback=_versions_report,
            help="show the versions of Saltern and of what it runs on",
        )
        self.add_option("-c", "--config-dir", metavar="DIR", help="default: /etc/salt")
        self.add_option("-l", "--log-level", metavar="LEVEL", help="for the console")
        self.add_option("--log-file", metavar="FILE", help="where to log")
        self.add_option(
            "--log-file-level", dest="log_level_logfile", metavar="LEVEL", help="for that file"
        )
        self.add_option("--saltfile", metavar="FILE", help="default: ./Saltfile, ~/.salt/Saltfile")
        self.flag("--hard-crash", help="end with a traceback on an error or on Ctrl-C")

    def flag(self, *names: str, help: str, **more: Any) -> None:
        self.add_option(*names, action="store_true", help=help, **more)

    def all_options(self) -> list[optparse.Option]:
        return [*self.option_list, *(o for group in self.option_groups for o in group.option_list)]

    def format_epilog(self, formatter: optparse.HelpFormatter) -> str:
        return f"\nExamples:\n{self.epilog}\n" if self.epilog else ""

    def error(self, msg: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {msg}\nSee '{self.prog} --help'.\n")


def given(options: Options, *names: str) -> dict[str, Any]:
    """The options that override the settings of the same name, over the Saltfile's settings."""
    names += ("log_level", "log_file", "log_level_logfile")
    typed = {name: value for name in names if (value := getattr(options, name, None)) is not None}
    return {**getattr(options, "settings", {}), **typed}


def read_metadata(text: str | None) -> dict[str, Any]:
    from saltern.dialect.arguments import parse_arguments

    match parse_arguments([text])[0] if text else [{}]:
        case [dict() as mapping]:
            return {str(key): value for key, value in mapping.items()}
        case _:
            return {"text": text}


def start_logging(config: Config, log_file: str | None = None) -> None:
    for key in ("log_fmt_console", "log_fmt_logfile"):
        if key in config.raw and not logs.is_usable_format(getattr(config, key)):
            raise ConfigError(
                f"{config.conf_file}: {key}: expected a format such as "
                f"'%(levelname)s %(message)s', got {getattr(config, key)!r}"
            )
    sinks = [logs.Sink(config.log_level, config.log_fmt_console, config.log_datefmt)]
    if log_file:
        level = config.log_level_logfile or config.log_level
        sinks.append(logs.Sink(level, config.log_fmt_logfile, config.log_datefmt_logfile, log_file))
    logs.configure(sinks, dict(config.log_granular_levels))


def operator_name() -> str:
    """As Salt records it. The master checks it against what the kernel says."""
    sudo_user = os.environ.get("SUDO_USER")
    return f"sudo_{sudo_user}" if sudo_user else ""


def user_name() -> str:
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return str(os.geteuid())


def parse_duration(option: str, text: str | None) -> float | None:
    """Read `90`, `90s`, `15m`, `2h` or `1d` as seconds."""
    if text is None:
        return None
    try:
        if seconds := as_seconds(text):
            return seconds
    except ValueError:
        pass
    raise UsageError(f"{option} takes a time such as 90s, 15m or 2h, not {text!r}")


def complain(text: str) -> None:
    print(logs.printable(text), file=sys.stderr, flush=True)


def run(command: Callable[[], int]) -> NoReturn:
    """Run a command to its exit status. An expected failure is one line, never a traceback."""
    if sys.getfilesystemencoding() == "ascii":  # a C locale, with Python's own remedy turned off
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = command()
        sys.stdout.flush()
    except BrokenPipeError:  # as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 141
    except (SalternError, OSError, KeyboardInterrupt) as error:
        if Parser.crashes_hard:
            raise
        status = _report(error)
    startup.end(status)


def _report(error: SalternError | OSError | KeyboardInterrupt) -> int:
    if isinstance(error, SalternError):
        complain(str(error))
        return error.retcode
    if isinstance(error, OSError):
        complain(describe_os_error(error))
        return 1
    return INTERRUPTED


def _version(*arguments: Any) -> None:
    salt = ".".join(map(str, SALT_VERSION))
    print(f"{arguments[3].prog} {salt} (Saltern {__version__})")
    sys.exit(0)


def _versions_report(*_: Any) -> None:
    import platform
    import sqlite3
    from importlib import metadata

    import zmq

    versions = {"Saltern": __version__, "Follows Salt": ".".join(map(str, SALT_VERSION))}
    versions["Python"] = platform.python_version()
    for name in _DEPENDENCIES:
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = "Not Installed"
    versions |= {"SQLite": sqlite3.sqlite_version, "ZeroMQ": zmq.zmq_version()}
    versions["System"] = platform.platform()
    print("\n".join(f"{name:>14}: {version}" for name, version in versions.items()))
    sys.exit(0)
