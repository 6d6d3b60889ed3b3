"""`cmd_blacklist_glob` and `cmd_whitelist_glob`: which command lines a job may ask for."""

from fnmatch import fnmatchcase

from saltern.dialect.values import as_list
from saltern.errors import CommandError, PillarError
from saltern.logs import Log
from saltern.registry import Context

log = Log(__name__)

_SETTINGS = ("cmd_blacklist_glob", "cmd_whitelist_glob")


def require_permission(ctx: Context, line: str, forwarded: bool = False) -> None:
    """As in Salt, the commands of a tree's states and templates are not restricted."""
    if not (forwarded or _is_asked_for(ctx)):
        return
    try:
        denied, allowed = _patterns(ctx, omit_pillar=False)
    except PillarError:
        # A command is how a host with broken pillar gets repaired.
        log.warning("Pillar is not available, so any %s or %s in it is not applied", *_SETTINGS)
        denied, allowed = _patterns(ctx, omit_pillar=True)
    if _matches(line, denied) or (allowed and not _matches(line, allowed)):
        raise CommandError(f'The shell command "{line}" is not permitted')


def _is_asked_for(ctx: Context) -> bool:
    if ctx.state:
        return ctx.job.function == "state.single" and ctx.state.chunk.module == "cmd"
    return ctx.job.function.startswith("cmd.")


def _patterns(ctx: Context, omit_pillar: bool) -> list[list[str]]:
    found = (
        ctx.call_internal("config.get", key, omit_pillar=omit_pillar, omit_master=omit_pillar)
        for key in _SETTINGS
    )
    return [[str(pattern) for pattern in as_list(each or [])] for each in found]


def _matches(line: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(line, pattern) for pattern in patterns)
