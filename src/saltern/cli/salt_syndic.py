"""salt-syndic: the daemon that puts a master's minions under the masters above it."""

import os

from msgspec.structs import replace

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, read_options
from saltern.config import load_master, load_minion
from saltern.daemon.running import run_until_stopped
from saltern.syndic.server import serve


def main() -> None:
    command.run(_salt_syndic)


def make_parser() -> command.Parser:
    description = "Link this host's master to syndic_master, under the id in the minion config."
    return daemon_parser("syndic", description)


def _salt_syndic() -> int:
    options = read_options(make_parser())
    site = load_master(options.config_dir, **command.given(options, "user"))
    node = load_minion(os.path.dirname(site.conf_file))
    own = replace(
        site,
        log_file=site.log_file if options.log_file else site.syndic_log_file,
        pidfile=options.pidfile or site.syndic_pidfile,
        raw={},  # the master has already warned of the settings that it ignores
    )
    with as_daemon("syndic", own, options.daemon) as ready:
        run_until_stopped(serve(site, node, ready))
    return 0
