"""The `logrotate.*` functions, which follow `include` as logrotate does."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.modules.file.textfile import TextFile
from saltern.modules.logrotate import text as logrotate
from saltern.modules.logrotate.text import Block, Directive
from saltern.registry import Context, ReadContext, execution

MAIN_FILE = "/etc/logrotate.conf"

# logrotate skips these in an included folder; see `tabooext` in its manual.
_SKIPPED = (
    *("*,v", "*~", "*.cfsaved", "*.disabled", "*.swp", "*.rhn-cfg-tmp-*"),
    *("*.dpkg-bak", "*.dpkg-del", "*.dpkg-dist", "*.dpkg-new", "*.dpkg-old"),
    *("*.rpmnew", "*.rpmorig", "*.rpmsave", "*.ucf-dist", "*.ucf-new", "*.ucf-old"),
)


@execution("logrotate.show_conf", effect="reads")
def show_conf(ctx: ReadContext, conf_file: str = MAIN_FILE) -> dict[str, Any]:
    """Give the global directives, and a mapping for each log, with those of included files.

    Under "include files", each included file has the list of the keys that it sets.

    Example: salt '*' logrotate.show_conf
    """
    conf: dict[str, Any] = {}
    for path, entry in _entries(conf_file):
        values: dict[str, Any]
        if isinstance(entry, Block):
            values = {log: _settings(entry) for log in entry.paths}
        else:
            values = {entry.name: entry.value}
        conf |= values
        if "include" in values:
            names = map(os.path.basename, _included(values["include"]))
            conf.setdefault("include files", {}).update({name: [] for name in names})
        if path != conf_file:
            keys = conf["include files"][os.path.basename(path)]
            keys += [key for key in values if key not in keys]
    return conf


@execution("logrotate.get", effect="reads")
def get(ctx: ReadContext, key: str, value: str | None = None, conf_file: str = MAIN_FILE) -> Any:
    """Give a global directive, a log's block, or the directive `value` in it. False if absent.

    Example: salt '*' logrotate.get /var/log/wtmp rotate
    """
    _, entry = _find(conf_file, key)
    if isinstance(entry, Block):
        return _settings(entry).get(value, False) if value else _settings(entry)
    if entry and value:
        raise ArgumentError(f"'{key}' is a global directive, so it has no '{value}'")
    return entry.value if entry else False


@execution("logrotate.set", effect="writes")
def set_(
    ctx: Context, key: str, value: Any, setting: Any = None, conf_file: str = MAIN_FILE
) -> bool:
    """Set the global directive `key` to `value`, or in the block of the log `key`, `value` to
    `setting`.

    True is a directive without an argument, False removes one, and a script is a list of lines.
    The change goes to the file that has the key. Logs that share a block share the change.

    Example: salt '*' logrotate.set /var/log/wtmp rotate 2
    """
    path, _ = _find(conf_file, key)
    with TextFile.locked(ctx, path) as file:
        text = logrotate.edited(file.require_text().text, path, key, value, setting)
        if file.differs(text):
            file.write(ctx, text)
    return True


def _settings(block: Block) -> dict[str, Any]:
    return {directive.name: directive.value for directive in block.directives}


def _find(conf_file: str, key: str) -> tuple[str, Directive | Block | None]:
    """The last entry for a key, which is the one that counts, and the file that has it."""
    found = [(path, entry) for path, entry in _entries(conf_file) if entry.is_for(key)]
    return found[-1] if found else (conf_file, None)


def _entries(path: str, parents: tuple[str, ...] = ()) -> Iterator[tuple[str, Directive | Block]]:
    """Every entry with its file, in the order that logrotate reads them."""
    if (real := os.path.realpath(path)) in parents:
        raise CommandError(f"{path} includes itself")
    for entry in logrotate.parse(TextFile(path).require_text().text, path):
        yield path, entry
        if isinstance(entry, Directive) and entry.name == "include":
            for included in _included(entry.value):
                yield from _entries(included, (*parents, real))


def _included(argument: Any) -> list[str]:
    path = os.path.expanduser(str(argument))
    if not os.path.isdir(path):
        return [path]
    names = (name for name in os.listdir(path) if not any(fnmatchcase(name, s) for s in _SKIPPED))
    return sorted(filter(os.path.isfile, (os.path.join(path, name) for name in names)))
