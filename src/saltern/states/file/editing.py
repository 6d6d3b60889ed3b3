"""What the states that edit text share: the file, the step that writes it, and its sources."""

from itertools import zip_longest
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.modules.file.textfile import Backup, TextFile
from saltern.ops import Access, Parents
from saltern.registry import Change, Plan, ReadContext, Step
from saltern.registry.types import Items
from saltern.states.file.showing import Showing

NO_CHANGES = Plan(comment="No changes needed to be made")


def plan_edit(
    ctx: ReadContext,
    file: TextFile,
    text: str,
    predicted: Change,
    done: Change,
    *,
    backup: Backup | None = None,
    access: Access | None = None,
    makedirs: bool = False,
) -> Plan:
    """Give a file its edited text, provided that it still has the text that was edited."""
    error = f"{file.path}: file not found, and neither is its folder"
    write = file.write_op(ctx, text, access or Access(), Parents(create=makedirs, error=error))
    backups = [Step(op=op, expect=file.found) for op in file.backup_ops(backup)]
    return Plan([*backups, Step(op=write, expect=file.found, predicted=predicted, done=done)])


def diff_reports(
    file: TextFile, text: str, showing: Showing, prediction: str = "Changes would be made"
) -> tuple[Change, Change]:
    """The reports of a dry run and of a real one."""
    changes = {"diff": file.diff(text) if showing.shows_diff else True}
    return Change(prediction, changes), Change("Changes were made", changes)


def open_text(
    name: str, *, may_lack: bool = False, encoding: str | None = None, raw_endings: bool = False
) -> TextFile:
    file = TextFile(name, encoding, raw_endings)
    if not (file.exists or may_lack):
        raise StateError(f"{file.path}: file not found")
    return file.require_text() if file.exists else file


class TextSources(Templating, frozen=True, kw_only=True):
    """Text that comes from files, each of them a template unless `template` is turned off."""

    source: Any = None
    source_hash: str | None = None
    sources: Items = ()
    source_hashes: Items = ()
    template: Any = "jinja"

    def texts(self, ctx: ReadContext) -> list[str]:
        if self.source and self.sources:
            raise ArgumentError("source and sources are mutually exclusive")
        if self.source_hash and self.source_hashes:
            raise ArgumentError("source_hash and source_hashes are mutually exclusive")
        if self.source:
            return [self._text(ctx, self.source, self.source_hash)]
        pairs = zip_longest(self.sources, self.source_hashes[: len(self.sources)])
        return [self._text(ctx, *pair) for pair in pairs]

    def _text(self, ctx: ReadContext, url: Any, source_hash: Any) -> str:
        from saltern.modules.file.sources import fetch_source

        source = fetch_source(ctx, url, str(source_hash or ""), skip_verify=not source_hash)
        return source_text(ctx, source, self.template, self.variables())
