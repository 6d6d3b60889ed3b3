"""`cmd_yaml` and `cmd_json`: pillar from what a command prints. `%s` stands for the minion's id."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Any

from saltern.config import Config, MasterConfig
from saltern.dialect.yaml import load_yaml
from saltern.host.process import run
from saltern.pillar.rendering import Rendering, plain_id

ID_VARIABLE = "SALTERN_MINION_ID"

_SHELL_TOKEN = re.compile(r"""\\.|"(?:\\.|[^"\\])*"|'[^']*'|%s""", re.DOTALL)


def cmd_yaml(render: Rendering, command: str) -> Any:
    """Run a shell command, which gets the id as a variable and never as part of its text."""
    env = {ID_VARIABLE: plain_id(render.ctx)} if "%s" in command else {}
    argv = ["/bin/sh", "-c", _SHELL_TOKEN.sub(_refer_to_id, command)]
    return load_yaml(output_of(argv, render.config, env), "the command's output")


def cmd_json(render: Rendering, command: str) -> Any:
    """Run a command with no shell, as Salt does."""
    minion_id = plain_id(render.ctx) if "%s" in command else ""
    argv = [word.replace("%s", minion_id) for word in shlex.split(command)]
    return json.loads(output_of(argv, render.config))


def output_of(argv: Sequence[str], config: Config, env: Mapping[str, str] | None = None) -> str:
    """What a command prints, if it succeeds within the time that a render may take."""
    timeout = config.pillar_timeout if isinstance(config, MasterConfig) else None
    return run(argv, env=env, timeout=timeout, check=True).stdout


def _refer_to_id(token: re.Match[str]) -> str:
    text, variable = token[0], f"${{{ID_VARIABLE}}}"
    reference = {'"': variable, "'": f"'\"{variable}\"'"}.get(text[0], f'"{variable}"')
    return text.replace("%s", reference)
