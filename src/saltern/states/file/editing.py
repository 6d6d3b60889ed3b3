"""What the states that edit text share: the file, the step that writes it, and its sources."""

from itertools import zip_longest
from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.modules.file.textfile import Backup, TextFile
from saltern.registry import Change, Context
from saltern.registry.legacy import Plan
from saltern.registry.types import absolute
from saltern.states.file.access import Access, Parents

NO_CHANGES = Plan(comment="No changes needed to be made")


class Rewrite(Struct, frozen=True):
    """Gives a file its edited text."""

    file: TextFile
    text: str
    predicted: Change
    done: Change
    backup: Backup | None = None
    makedirs: bool = False
    access: Access = Access()

    def predict(self) -> Change:
        return self.predicted

    def apply(self) -> Change:
        path = self.file.path
        Parents(self.makedirs).ensure(path, f"{path}: file not found, and neither is its folder")
        self.file.save(self.text, self.backup, **self.access.resolve())
        return self.done


def rewrite_with_diff(
    file: TextFile,
    text: str,
    backup: Backup | None,
    show_changes: bool,
    prediction: str = "Changes would be made",
) -> Rewrite:
    changes = {"diff": file.diff(text) if show_changes else True}
    return Rewrite(
        file, text, Change(prediction, changes), Change("Changes were made", changes), backup
    )


def open_text(
    name: str, *, may_lack: bool = False, encoding: str | None = None, raw_endings: bool = False
) -> TextFile:
    file = TextFile(absolute(name), encoding, raw_endings)
    if not (file.exists or may_lack):
        raise StateError(f"{file.path}: file not found")
    return file.require_text() if file.exists else file


class TextSources(Templating, frozen=True, kw_only=True):
    """Text that comes from files, each of them a template unless `template` is turned off."""

    source: Any = None
    source_hash: str | None = None
    sources: Any = None
    source_hashes: Any = None
    template: Any = "jinja"

    def texts(self, ctx: Context) -> list[str]:
        if self.source and self.sources:
            raise ArgumentError("source and sources are mutually exclusive")
        if self.source_hash and self.source_hashes:
            raise ArgumentError("source_hash and source_hashes are mutually exclusive")
        if self.source:
            return [self._text(ctx, self.source, self.source_hash)]
        sources, hashes = as_list(self.sources), as_list(self.source_hashes)
        return [self._text(ctx, *pair) for pair in zip_longest(sources, hashes[: len(sources)])]

    def _text(self, ctx: Context, url: Any, source_hash: Any) -> str:
        from saltern.modules.file.sources import fetch_source

        source = fetch_source(ctx, url, str(source_hash or ""), skip_verify=not source_hash)
        return source_text(ctx, source, self.template, self.variables())
