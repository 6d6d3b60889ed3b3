"""What the commands that start a daemon have in common."""

import contextlib
import gc
import os
import sys
from collections.abc import Callable, Iterator

from saltern import logs
from saltern.cli import command
from saltern.config import Config
from saltern.config.loading import ignored_key_warnings
from saltern.daemon import lifecycle
from saltern.errors import RestartError

log = logs.Log(__name__)


def daemon_parser(role: str, description: str) -> command.Parser:
    parser = command.Parser(f"salt-{role}", "[options]", description)
    parser.flag("-d", "--daemon", help="go into the background once started")
    parser.add_option("-u", "--user", help="run as this user")
    parser.add_option("--pid-file", dest="pidfile", metavar="FILE")
    return parser


def read_options(parser: command.Parser) -> command.Options:
    options, words = parser.parse_args()
    if words:
        parser.error(f"unexpected '{words[0]}'")
    return options


@contextlib.contextmanager
def as_daemon(role: str, config: Config, detach: bool) -> Iterator[Callable[[], None]]:
    """Take on a daemon's user, log and lock. Call what this gives once it is serving."""
    gc.set_threshold(10_000)
    lifecycle.become_configured_user(config, config.log_file, config.pidfile)
    command.start_logging(config, config.log_file)
    logs.activate()
    ready = lifecycle.detach() if detach else lambda: None
    try:
        with lifecycle.only_instance(role, config.cachedir, config.pidfile):
            for warning in ignored_key_warnings(config):
                log.warning("%s", warning)
            yield ready
    except RestartError as error:
        log.error("%s; starting again", error)
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
