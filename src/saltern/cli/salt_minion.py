"""salt-minion: the daemon that runs jobs on a host."""

import os
from importlib import import_module

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, read_options
from saltern.config import load_minion
from saltern.daemon.fork_server import ForkServer
from saltern.daemon.watched_files import database_files
from saltern.minion.jobs.process import warm_up
from saltern.startup import hiding


def main() -> None:
    command.run(_salt_minion)


def make_parser() -> command.Parser:
    parser = daemon_parser("minion", "Run a minion.")
    parser.add_option("--foreground", dest="daemon", action="store_false", help="undo -d")
    parser.flag("--trial", help="link and run one job beside the running minion, then exit")
    return parser


def _salt_minion() -> int:
    options = read_options(make_parser())
    config = load_minion(options.config_dir, **command.given(options, "user", "pidfile"))
    ledger = os.path.join(config.cachedir, "ledger.db")
    files = [config.minion_socket, *database_files(ledger)]
    if options.trial:
        config.cachedir = config.sock_dir = os.path.join(config.cachedir, "trial")
        config.pidfile = os.path.join(config.cachedir, "pid")
    with as_daemon("minion", config, options.daemon, files) as ready:
        fork_server = ForkServer(lambda: warm_up(config), quiet=options.daemon)
        with hiding("ssl"):  # only jobs use TLS, and an idle minion would hold OpenSSL for ever
            import_module("asyncio")

        from saltern.daemon.running import run_until_stopped
        from saltern.minion.server import serve

        if options.trial:
            from saltern.minion.trial import run_trial

            run_until_stopped(run_trial(config, fork_server, ledger), fork_server)
        else:
            run_until_stopped(serve(config, fork_server, ready), fork_server)
    return 0
