"""Asking and signalling the server."""

import re
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import which
from saltern.host.tools import run_tool
from saltern.registry import Context, execution

_SIGNALS = ("start", "stop", "restart", "graceful", "graceful-stop")
_REPORTS = ("configtest", "status", "fullstatus")
_WORKER_STATES = "_SRWKDCLGI."


@execution("apache.version", effect="reads")
def version(ctx: Context) -> str:
    """Give the server's name and version.

    Example: salt web01 apache.version
    """
    return _ask("-v").splitlines()[0].partition(": ")[2]


@execution("apache.fullversion", effect="reads")
def fullversion(ctx: Context) -> dict[str, Any]:
    """Give the server's version, and how it was built.

    Example: salt web01 apache.fullversion
    """
    output = _ask("-V")
    facts = re.findall(r"(?m)^ *([^:\n]+): +(.+)", output)
    named = {key.lower().replace(" ", "_"): value.strip() for key, value in facts}
    return {"compiled_with": re.findall(r"(?m)^ +-D +(.+)", output)} | named


@execution("apache.modules", effect="reads")
def modules(ctx: Context) -> dict[str, list[str]]:
    """List the loaded modules, static and shared.

    Example: salt web01 apache.modules
    """
    output = _ask("-M")
    return {kind: re.findall(rf"(\S+) \({kind}\)", output) for kind in ("static", "shared")}


@execution("apache.servermods", effect="reads")
def servermods(ctx: Context) -> list[str]:
    """List the source files of the modules that are compiled in.

    Example: salt web01 apache.servermods
    """
    return [word for word in _ask("-l").split() if word.endswith(".c")]


@execution("apache.directives", effect="reads")
def directives(ctx: Context) -> dict[str, str]:
    """Describe each directive that the server knows.

    Example: salt web01 apache.directives
    """
    entries = (line.split("\t") for line in _ask("-L").replace("\n\t", "\t").splitlines() if line)
    return {name: "\n".join(description) for name, *description in entries}


@execution("apache.vhosts", effect="reads")
def vhosts(ctx: Context) -> dict[str, dict[str, dict[str, str]]]:
    """Describe the name-based virtual hosts of each address that has several.

    Example: salt web01 apache.vhosts
    """
    addresses: dict[str, dict[str, dict[str, str]]] = {}
    hosts: dict[str, dict[str, str]] = {}
    for line in _ask("-S").splitlines():
        if "is a NameVirtualHost" in line:
            hosts = addresses.setdefault(line.split()[0], {})
        elif found := re.match(r" +default server (\S+) \((.*)\)", line):
            hosts["default"] = {"vhost": found[1], "conf": found[2]}
        elif found := re.match(r" +port (\S+) namevhost (\S+) \((.*)\)", line):
            hosts[found[2]] = {"vhost": found[2], "conf": found[3], "port": found[1]}
    return addresses


@execution("apache.signal", effect="writes")
def signal(ctx: Context, signal: str | None = None) -> str:
    """Send start, stop, restart, graceful or graceful-stop; or ask for configtest or (full)status.

    Example: salt web01 apache.signal graceful
    """
    if signal not in (*_SIGNALS, *_REPORTS):
        raise ArgumentError(f"'signal' must be one of {', '.join(_SIGNALS + _REPORTS)}")
    words = [_control(), *(["-k"] if signal in _SIGNALS else []), str(signal)]
    done = run_tool(*words, check=True)
    said = done.stderr.strip() or done.stdout.strip()
    return said or f'Command: "{" ".join(words)}" completed successfully!'


@execution("apache.useradd", effect="writes")
def useradd(ctx: Context, pwfile: str, user: str, password: str, opts: str = "") -> Any:
    """Do as `webutil.useradd`.

    Example: salt web01 apache.useradd /etc/apache2/users ada s3cret
    """
    return ctx.call("webutil.useradd", pwfile, user, password, opts)


@execution("apache.userdel", effect="writes")
def userdel(ctx: Context, pwfile: str, user: str) -> Any:
    """Do as `webutil.userdel`.

    Example: salt web01 apache.userdel /etc/apache2/users ada
    """
    return ctx.call("webutil.userdel", pwfile, user)


@execution("apache.server_status", effect="reads")
def server_status(ctx: Context, profile: str = "default") -> dict[str, Any]:
    """Give the figures of mod_status.

    The setting or pillar `apache.server-status:PROFILE` may hold `url`, `timeout`, and `user` and
    `pass` for basic authentication.

    Example: salt web01 apache.server_status
    """
    from saltern.host.http_client import Request, basic_auth, send

    settings = ctx.call("config.get", f"apache.server-status:{profile}", {})
    url = settings.get("url", "http://localhost/server-status")
    login = f"{settings.get('user')}:{settings.get('pass', '')}".encode()
    headers = {"Authorization": basic_auth(login)} if settings.get("user") else {}
    request = Request(f"{url}?auto", headers=headers, timeout=settings.get("timeout", 5))
    with send(request, ctx.config) as response:
        page = b"".join(response.chunks).decode(errors="replace")
    facts = dict(re.findall(r"(?m)^(\w[\w ]*): (.*)", page))
    if (board := facts.pop("Scoreboard", None)) is None:
        raise CommandError(
            f"No status page: the server answered {response.status} {response.reason}"
        )
    counts = {state: board.count(state) for state in _WORKER_STATES}
    return {"Scoreboard": counts} | {key: _number(value) for key, value in facts.items()}


def _number(text: str) -> int | float | str:
    if text.isdecimal():
        return int(text)
    return float(text) if re.fullmatch(r"\d*\.\d+(e-?\d+)?", text) else text


def _control() -> str:
    return "apache2ctl" if which("apache2ctl") else "apachectl"


def _ask(option: str) -> str:
    return run_tool(_control(), option).stdout
