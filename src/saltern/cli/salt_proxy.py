"""salt-proxy: the daemon that stands in for devices that cannot run a minion."""

import contextlib
import os
import shutil
from functools import partial

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, read_options
from saltern.config.proxy import ProxyConfig, load_proxy

_LIBRARIES = ("napalm", "netmiko", "paramiko")


def main() -> None:
    command.run(_salt_proxy)


def make_parser() -> command.Parser:
    parser = daemon_parser("proxy", "Run a minion for a device, or for many.")
    parser.add_option("--proxyid", metavar="ID", help="the device's minion id")
    return parser


def _salt_proxy() -> int:
    parser = make_parser()
    options = read_options(parser)
    if not options.proxyid:
        parser.error("--proxyid is required")
    config_dir = options.config_dir and os.path.abspath(options.config_dir)
    config = load_proxy(config_dir, options.proxyid, **command.given(options, "user", "pidfile"))
    _hand_over_shared_folders(config)
    with as_daemon("proxy", config, options.daemon, libraries=_LIBRARIES) as ready:
        from saltern.daemon.running import run_until_stopped
        from saltern.proxy.server import GRACE, serve

        load_member = partial(load_proxy, config_dir, is_member=True)
        run_until_stopped(serve(config, load_member, ready), grace=GRACE)
    return 0


def _hand_over_shared_folders(config: ProxyConfig) -> None:
    """The configured user makes each further device's folders beside the first one's."""
    for folder in map(os.path.dirname, (config.pki_dir, config.cachedir)):
        os.makedirs(folder, 0o700, exist_ok=True)
        if config.user and os.geteuid() == 0:
            with contextlib.suppress(LookupError):  # reported when the daemon switches user
                shutil.chown(folder, config.user)
