"""salt-api: the daemon that serves a master's REST interface and its console."""

from msgspec.structs import replace

from saltern.cli import command
from saltern.cli.daemons import as_daemon, daemon_parser, read_options
from saltern.config import load_master
from saltern.daemon.running import run_until_stopped
from saltern.errors import ConfigError, how_to_install

_LIBRARIES = ("anyio", "h11", "prometheus_client", "starlette", "uvicorn", "wsproto")
_FOR_OIDC = ("authlib", "httpcore2", "httpx2", "joserfc")


def main() -> None:
    command.run(_salt_api)


def make_parser() -> command.Parser:
    return daemon_parser("api", "Serve the REST API of the master on this host.")


def _salt_api() -> int:
    options = read_options(make_parser())
    try:
        from saltern.api.server import serve
        from saltern.api.settings import read_settings
    except ModuleNotFoundError as error:
        raise ConfigError(f"salt-api needs {error.name}: {how_to_install('api')}") from None
    master = load_master(options.config_dir, **command.given(options, "user"))
    own = replace(
        master,
        log_file=master.log_file if options.log_file else master.api_logfile,
        pidfile=options.pidfile or master.api_pidfile,
        raw={},  # the master has already warned of the settings that it ignores
    )
    libraries = _LIBRARIES + (_FOR_OIDC if "oidc" in master.external_auth else ())
    with as_daemon("api", own, options.daemon, libraries=libraries) as ready:
        run_until_stopped(serve(master, read_settings(master), ready))
    return 0
