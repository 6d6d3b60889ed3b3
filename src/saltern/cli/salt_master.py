"""salt-master: the daemon that holds keys, jobs, files and pillar for a fleet."""

import os

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, log, read_options
from saltern.client.master import socket_path
from saltern.config import MasterConfig, load_master
from saltern.daemon.fork_server import ForkServer, Worker
from saltern.daemon.lifecycle import raise_file_limit
from saltern.daemon.watched_files import database_files

_SPARE_FILES = 1000


def main() -> None:
    command.run(_salt_master)


def make_parser() -> command.Parser:
    return daemon_parser("master", "Run a master.")


def _salt_master() -> int:
    options = read_options(make_parser())
    config = load_master(options.config_dir, **command.given(options, "user", "pidfile"))
    limit = raise_file_limit(config.max_open_files)  # while this process may still be root
    files = [socket_path(config), *database_files(os.path.join(config.cachedir, "store.db"))]
    with as_daemon("master", config, options.daemon, files) as ready:
        if limit < config.max_open_files:
            say = log.warning if "max_open_files" in config.raw or limit < 16_000 else log.info
            most = max(limit - _SPARE_FILES, limit // 2)
            say("The limit on open files stays at %d, enough for about %d minions", limit, most)
        fork_server = ForkServer(lambda: _warm_up(config), quiet=options.daemon, ends_workers=True)

        from saltern.daemon.running import run_until_stopped
        from saltern.master.server import serve

        gateway = None
        if config.stock_minions:
            from saltern.gateway.server import install

            gateway = install
        run_until_stopped(serve(config, fork_server, ready, gateway), fork_server)
    return 0


def _warm_up(config: MasterConfig) -> Worker:
    from saltern.master.workers.process import warm_up

    return warm_up(config)
