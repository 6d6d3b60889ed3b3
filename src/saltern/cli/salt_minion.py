"""salt-minion: the daemon that runs jobs on a host."""

import os
import sys
from importlib import import_module

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, read_options
from saltern.config import load_minion
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.watched_files import database_files
from saltern.minion.connection import socket_path
from saltern.minion.jobs.process import warm_up


def main() -> None:
    command.run(_salt_minion)


def _salt_minion() -> int:
    options = read_options(daemon_parser("minion", "Run a minion."))
    config = load_minion(options.config_dir, **command.given(options, "user", "pidfile"))
    files = [socket_path(config), *database_files(os.path.join(config.cachedir, "ledger.db"))]
    with as_daemon("minion", config, options.daemon, files) as ready:
        fork_server = ForkServer(lambda: warm_up(config), quiet=options.daemon)
        _import_asyncio_without_tls()

        from saltern.daemon.running import run_until_stopped
        from saltern.minion.server import serve

        run_until_stopped(serve(config, fork_server, ready), fork_server)
    return 0


def _import_asyncio_without_tls() -> None:
    """Only jobs use TLS. asyncio would load OpenSSL, which an idle minion then holds for ever."""
    if "ssl" not in sys.modules:
        sys.modules["ssl"] = None  # type: ignore[assignment]
        import_module("asyncio")
        del sys.modules["ssl"]
