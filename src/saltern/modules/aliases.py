"""Mail aliases. The setting `aliases.file` names their file."""

import re
from collections.abc import Sequence

from saltern.errors import ArgumentError
from saltern.host.inputs import one_line, one_word
from saltern.host.process import which
from saltern.host.tools import run_tool
from saltern.modules.file.edits.text import terminated
from saltern.modules.file.systemfile import SystemFile
from saltern.registry import Context, ReadContext, execution
from saltern.registry.types import Texts

# An entry goes on over indented lines, even past comments.
_ENTRY = re.compile(r"^([^\s:#][^:#\n]*):(.*\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]+[^\s#].*\n)*)", re.M)
_TARGET = re.compile(r'((?:"[^"]*"|.)*?)((?:^|\s+)#.*)?')


def parse_aliases(text: str) -> dict[str, str]:
    return {entry[1].strip(): _target(entry[2]) for entry in _ENTRY.finditer(terminated(text))}


def with_alias(text: str, alias: str, target: str) -> str:
    """Rewrite the first entry of `alias`, with its comment, and drop any others. "" drops all."""
    pending = [f"{alias}: {target}"] if target else []

    def rewrite(entry: re.Match[str]) -> str:
        if entry[1].strip() != alias:
            return entry[0]
        first, *rest = entry[2].split("\n")
        remarks = "".join(f"{line}\n" for line in rest if line.lstrip().startswith("#"))
        return (f"{pending.pop()}{_split_comment(first)[1]}\n" if pending else "") + remarks

    return _ENTRY.sub(rewrite, terminated(text)) + "".join(f"{line}\n" for line in pending)


def _target(body: str) -> str:
    return " ".join(filter(None, (_split_comment(line)[0].strip() for line in body.split("\n"))))


def _split_comment(line: str) -> tuple[str, str]:
    found = _TARGET.fullmatch(line)
    return (found[1], found[2] or "") if found else (line, "")


def read_target(alias: str, target: Sequence[str]) -> str:
    """Check a user's entry, and give its target as the file would have it."""
    one_word(alias, "alias", ":#")
    text = one_line(", ".join(each.strip() for each in target), "the target")
    if not text or _split_comment(text)[1]:
        raise ArgumentError("Invalid target: it is empty, or has a # outside quotes")
    return text


def _store(ctx: Context, alias: str, target: str) -> bool:
    with SystemFile.locked(ctx, ctx.call("config.option", "aliases.file")) as file:
        if parse_aliases(file.text).get(alias, "") != target:
            file.store(ctx, with_alias(file.text, alias, target))
            if which("newaliases"):
                run_tool("newaliases")
    return True


@execution("aliases.list_aliases", effect="reads", outputter="yaml")
def list_aliases(ctx: ReadContext) -> dict[str, str]:
    """Give every alias with its target.

    Example: salt 'mx*' aliases.list_aliases
    """
    return parse_aliases(SystemFile(ctx.call("config.option", "aliases.file")).text)


@execution("aliases.get_target", effect="reads", outputter="txt")
def get_target(ctx: ReadContext, alias: str) -> str:
    """Tell where mail for `alias` goes; "" if it has no entry.

    Example: salt 'mx*' aliases.get_target postmaster
    """
    return list_aliases(ctx).get(alias, "")


@execution("aliases.has_target", effect="reads", outputter="txt")
def has_target(ctx: ReadContext, alias: str, target: Texts) -> bool:
    """Tell whether mail for `alias` goes to exactly this target, or list of targets.

    Example: salt 'mx*' aliases.has_target postmaster root
    """
    return get_target(ctx, alias) == read_target(alias, target)


@execution("aliases.set_target", effect="writes", outputter="txt")
def set_target(ctx: Context, alias: str, target: Texts) -> bool:
    """Send mail for `alias` to a target or a list of them, and run newaliases if there is one.

    Example: salt 'mx*' aliases.set_target root ops@example.com
    """
    return _store(ctx, alias, read_target(alias, target))


@execution("aliases.rm_alias", effect="writes", outputter="txt")
def rm_alias(ctx: Context, alias: str) -> bool:
    """Remove an alias, and run newaliases if there is one.

    Example: salt 'mx*' aliases.rm_alias intern
    """
    return _store(ctx, alias, "")
