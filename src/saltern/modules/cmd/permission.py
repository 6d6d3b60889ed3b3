"""`cmd_blacklist_glob` and `cmd_whitelist_glob`: which command lines a job may ask for."""

import re
from fnmatch import fnmatchcase

from saltern.dialect.values import as_list
from saltern.errors import CommandError, PillarError
from saltern.pillar.guards import COMMAND_KEYS, has_local_pillar, read_guards, save_guards
from saltern.registry import Context

# What lets a shell run another command or write a file. Quotes are not read: shells differ on them.
_OPERATOR = re.compile(r"[;&|<>()`\n]")


def require_permission(ctx: Context, line: str, has_shell: bool, forwarded: bool) -> None:
    """As in Salt, the commands of a tree's states and templates are not restricted."""
    if not (forwarded or _is_asked_for(ctx)):
        return
    denied, allowed = _patterns(ctx)
    refusal = f'The shell command "{line}" is not permitted'
    commands = [line, *_OPERATOR.split(line)] if has_shell else [line]
    if _matching(line, denied) or any(_matching(each.strip(), denied) for each in commands):
        raise CommandError(refusal)
    if not allowed or "*" in allowed:
        return
    if not (fitting := _matching(line, allowed)):
        raise CommandError(refusal)
    if has_shell and _OPERATOR.findall(line) not in map(_OPERATOR.findall, fitting):
        raise CommandError(
            f"{refusal}: a wildcard in cmd_whitelist_glob does not stand for a shell's operators. "
            "If they are meant as text, pass python_shell=False"
        )


def _is_asked_for(ctx: Context) -> bool:
    if ctx.state:
        return ctx.job.function == "state.single" and ctx.state.chunk.module == "cmd"
    return ctx.job.function.startswith("cmd.")


def _patterns(ctx: Context) -> list[list[str]]:
    try:
        found = [ctx.call_internal("config.get", key) for key in COMMAND_KEYS]
        # With a master, the daemon saves them. A state run's pillar may be another than the usual.
        if has_local_pillar(ctx.config) and "pillar" in vars(ctx) and not ctx.state:
            save_guards(ctx.config, ctx.pillar)
    except PillarError:
        # A command is how a host with broken pillar gets repaired, so this is no refusal.
        last = read_guards(ctx.config)
        found = [
            ctx.call_internal("config.get", key, last.get(key), omit_pillar=True, omit_master=True)
            for key in COMMAND_KEYS
        ]
    return [[str(pattern) for pattern in as_list(each or [])] for each in found]


def _matching(line: str, patterns: list[str]) -> list[str]:
    return [pattern for pattern in patterns if fnmatchcase(line, pattern)]
