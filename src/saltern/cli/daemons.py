"""What the commands that start a daemon have in common."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence

from saltern import logs
from saltern.cli import command
from saltern.cli.command_line import read_command_line
from saltern.compat.installed import extension_names
from saltern.config import Config
from saltern.config.loading import ignored_key_warnings
from saltern.daemon import lifecycle
from saltern.daemon.watched_files import essential_files
from saltern.errors import RestartError
from saltern.host import release

log = logs.Log(__name__)


def daemon_parser(role: str, description: str) -> command.Parser:
    parser = command.Parser(f"salt-{role}", "[options]", description)
    parser.flag("-d", "--daemon", help="go into the background once started")
    parser.add_option("-u", "--user", help="run as this user")
    parser.add_option(
        "--pid-file", dest="pidfile", metavar="FILE", help="write the process id there"
    )
    parser.flag(
        "--disable-keepalive",
        help="accepted for Salt's sake: the daemon always runs in this process, with no supervisor",
    )
    return parser


def read_options(parser: command.Parser) -> command.Options:
    options, words = read_command_line(parser)
    if words:
        parser.error(f"unexpected '{words[0]}'")
    return options


@contextlib.contextmanager
def as_daemon(
    role: str,
    config: Config,
    detach: bool,
    files: Sequence[str] = (),
    libraries: Sequence[str] = (),
) -> Iterator[Callable[[], None]]:
    """Take on a daemon's user, log and lock. Call what this gives once it is serving.

    It starts again if it loses one of its `files`. `libraries` are those that only it imports.
    """
    gc.set_threshold(10_000)
    signal.signal(signal.SIGHUP, lambda *_: logs.reopen())
    lifecycle.become_configured_user(config, config.log_file, config.pidfile)
    command.start_logging(config, config.log_file)
    logs.never_wait_for_console()
    logs.activate()
    end_command = lifecycle.detach() if detach else lambda: None

    def ready() -> None:
        essential_files.add(*files)
        end_command()

    try:
        with lifecycle.only_instance(role, config.cachedir, config.pidfile):
            release.pin(config.cachedir, libraries)
            for warning in ignored_key_warnings(config, extension_names()):
                log.warning("%s", warning)
            yield ready
    except RestartError as error:
        (log.warning if error.command else log.error)("%s; starting again", error)
        logs.flush()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # unlike a handler, this lasts through `exec`
        argv = error.command or [sys.executable, *sys.orig_argv[1:]]
        os.execv(argv[0], argv)
    _exit_if_a_thread_hangs()


def _exit_if_a_thread_hangs() -> None:
    """Python would wait for it."""
    deadline = time.monotonic() + 1
    for thread in threading.enumerate():
        if not thread.daemon and thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
            if thread.is_alive():
                log.warning("Stopping without waiting for the thread %s", thread.name)
                logs.flush()
                os._exit(0)
