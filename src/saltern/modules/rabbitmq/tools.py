"""Running rabbitmqctl and rabbitmq-plugins."""

import json
import re
from collections.abc import Sequence
from typing import Any

from saltern.errors import CommandError
from saltern.host.readiness import NotReadyError, find_tool, require_user
from saltern.host.tools import run_tool

_NODE_IS_DOWN = 69  # EX_UNAVAILABLE


class RefusedError(CommandError):
    """The tool ran, and failed."""


class NoVhostError(NotReadyError):
    """The node lacks the virtual host, which an earlier state may add."""


def control(
    runas: str | None,
    command: str,
    *operands: object,
    options: Sequence[object] = (),
    stdin: str = "",
    tool: str = "rabbitmqctl",
) -> str:
    require_user(runas)
    arguments = [command, *options, *(["--", *operands] if operands else [])]
    env = {"LC_ALL": "C.UTF-8"}  # Erlang reads names in the locale's encoding
    done = run_tool(
        find_tool(tool), *arguments, check=False, runas=runas, cwd="/", env=env, stdin=stdin
    )
    if done.retcode:
        said = (done.stderr or done.stdout).strip()
        if done.retcode == _NODE_IS_DOWN and "unable to perform an operation on node" in said:
            raise NotReadyError(f"RabbitMQ is not running: {said.splitlines()[0]}")
        if re.search("no_such_vhost|Virtual host .* does not exist", said):
            raise NoVhostError(said)
        raise RefusedError(f"RabbitMQ command failed: {said}")
    return done.stdout.strip()


def rows(runas: str | None, command: str, *operands: object, vhost: str | None = None) -> list[Any]:
    options = ["--quiet", "--formatter=json", *([f"--vhost={vhost}"] if vhost else [])]
    output = control(runas, command, *operands, options=options)
    try:
        return list(json.loads(output or "[]"))
    except ValueError:
        raise CommandError(f"rabbitmqctl {command} did not answer in JSON: {output}") from None


def by_key(listed: list[dict[str, Any]], key: str) -> dict[str, dict[str, Any]]:
    return {row.pop(key): row for row in sorted(listed, key=lambda row: row[key])}
