"""A roster in a file, which is rendered as an SLS is."""

import re
from typing import Any

from saltern.config import MasterConfig
from saltern.dialect.text import decode_text, tidy_lines
from saltern.dialect.yaml import load_yaml
from saltern.errors import ConfigError, SourceError
from saltern.ssh.roster import Roster, roster_path


def load(config: MasterConfig, target: object) -> Roster:
    with open(path := roster_path(config), "rb") as file:
        data = file.read()
    try:
        entries = _render(config, tidy_lines(decode_text(data, path)), path) or {}
    except SourceError as error:  # without the lines around it, which may hold passwords
        raise ConfigError(f"{error.place}: {error.cause}") from None
    if not isinstance(entries, dict):
        raise ConfigError(f"{path}: expected a mapping of ids, such as 'web1: 192.0.2.1'")
    return Roster({str(name): entry for name, entry in entries.items()})


def _render(config: MasterConfig, text: str, path: str) -> Any:
    if config.renderer == "jinja|yaml" and not re.search(r"\A#!|\{[{%#]", text):
        return load_yaml(text, path)  # so that the first connection need not wait for Jinja to load
    from saltern.master.workers.node import context_for_runner
    from saltern.render.renderer import state_renderer

    ctx = context_for_runner(config)
    ctx.pillar = {}
    return state_renderer(ctx).data(text, path, "base")
