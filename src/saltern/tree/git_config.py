"""What git's own system and user files, and its variables, say about reaching a remote.

dulwich parses the files. Its reading of the `http` settings differs from git's (it prefers the
proxy variables to `http.proxy`, and knows no client certificate), so they are applied here.
"""

import os
import shlex
from contextlib import suppress
from urllib.parse import unquote, urlparse
from urllib.request import getproxies, proxy_bypass

import urllib3
from dulwich.client import check_for_proxy_bypass, default_user_agent_string
from dulwich.config import ConfigFile, StackedConfig, get_xdg_config_home_path
from dulwich.credentials import match_urls

from saltern.errors import TreeError

_SSH = "ssh -o BatchMode=yes -o ConnectTimeout=30 -o ServerAliveInterval=20"
# urllib3's argument, with git's variable and git's setting for it.
_TLS_FILES = {
    "ca_certs": ("GIT_SSL_CAINFO", "sslcainfo"),
    "ca_cert_dir": ("GIT_SSL_CAPATH", "sslcapath"),
    "cert_file": ("GIT_SSL_CERT", "sslcert"),
    "key_file": ("GIT_SSL_KEY", "sslkey"),
}


def read_git_config() -> StackedConfig:
    files = []
    for path in _paths():
        try:
            files.append(ConfigFile.from_path(path))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            continue  # as git does: a daemon that has changed its user may still have root's HOME
        except ValueError:  # its text may quote a token
            raise TreeError(f"{path} is not a valid git configuration file") from None
    return StackedConfig(files)


def ssh_command(config: StackedConfig) -> str:
    """git gives a user's command to a shell, and dulwich only splits it into words."""
    command = os.environ.get("GIT_SSH_COMMAND")
    with suppress(KeyError):
        command = command or os.fsdecode(config.get(b"core", b"sshCommand"))
    if command:
        return shlex.join(["sh", "-c", f'{command} "$@"', "ssh"])
    return shlex.quote(program) if (program := os.environ.get("GIT_SSH")) else _SSH


def http_pool(
    config: StackedConfig, url: str, verify: bool, timeout: float, proxy: str = ""
) -> urllib3.PoolManager:
    pairs = _http_settings(config, url)
    settings = dict(pairs)
    headers = {"User-Agent": settings.get("useragent") or default_user_agent_string()}
    headers |= _extra_headers([value for key, value in pairs if key == "extraheader"])
    options: dict[str, object] = {
        argument: _existing(path)
        for argument, (variable, key) in _TLS_FILES.items()
        if url.startswith("https://") and (path := os.environ.get(variable) or settings.get(key))
    }
    options |= {"cert_reqs": "CERT_REQUIRED" if verify else "CERT_NONE", "timeout": timeout}
    if not (proxy := _proxy(url, proxy or settings.get("proxy"))):
        return urllib3.PoolManager(10, headers, **options)
    address = urlparse(proxy)
    login = address.username and f"{unquote(address.username)}:{unquote(address.password or '')}"
    proxy_headers = urllib3.make_headers(proxy_basic_auth=login or None)
    return urllib3.ProxyManager(proxy, 10, headers, proxy_headers, **options)  # type: ignore[arg-type]


def _paths() -> list[str]:
    """The file that counts most comes first."""
    own = [os.path.expanduser("~/.gitconfig"), get_xdg_config_home_path("git", "config")]
    if "GIT_CONFIG_GLOBAL" in os.environ:
        own = [os.environ["GIT_CONFIG_GLOBAL"]]
    if os.environ.get("GIT_CONFIG_NOSYSTEM", "").lower() not in ("", "0", "false", "no", "off"):
        return own
    return [*own, os.environ.get("GIT_CONFIG_SYSTEM", "/etc/gitconfig")]


def _http_settings(config: StackedConfig, url: str) -> list[tuple[str, str]]:
    """The entries of `[http]` and of each `[http "URL"]` that matches. The last one counts."""
    ranked = []
    for file in reversed(config.backends):
        for section in file.sections():
            scope = urlparse(os.fsdecode(b"".join(section[1:])))
            if section[0].lower() == b"http" and (
                len(section) == 1 or match_urls(urlparse(url), scope)
            ):
                rank = (len(section), len(scope.path.rstrip("/")))
                ranked += [(rank, key, value) for key, value in file.items(section)]
    ranked.sort(key=lambda entry: entry[0])
    return [(os.fsdecode(key).lower(), os.fsdecode(value)) for _, key, value in ranked]


def _extra_headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for line in lines:
        name, _, value = line.partition(":")
        headers = headers | {name: value.strip()} if line else {}  # an empty one starts anew
    return headers


def _proxy(url: str, configured: str | None) -> str:
    """An empty `http.proxy` turns the variables off, and `no_proxy` counts in either case."""
    address, variables = urlparse(url), getproxies()
    proxy = (
        variables.get(address.scheme, variables.get("all")) if configured is None else configured
    )
    if not proxy or check_for_proxy_bypass(url) or proxy_bypass(address.hostname or ""):
        return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def _existing(path: str) -> str:
    """The ssl module's error would not say which file is missing."""
    if not os.path.exists(expanded := os.path.expanduser(path)):
        raise TreeError(f"git's configuration names {path}, which does not exist")
    return expanded
