"""What the states that edit text share: the file, the step that writes it, and its sources."""

import os
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, StateError
from saltern.host.files import make_folders
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.modules.file.textfile import Backup, TextFile
from saltern.registry import Change, Context, Plan

NO_CHANGES = Plan(comment="No changes needed to be made")


class Rewrite(Struct, frozen=True):
    """Gives a file its edited text."""

    file: TextFile
    text: str
    predicted: Change
    done: Change
    backup: Backup | None = None
    makedirs: bool = False
    access: Callable[[], dict[str, int | None]] = dict  # asked late: a user may not exist yet

    def predict(self) -> Change:
        return self.predicted

    def apply(self) -> Change:
        folder = os.path.dirname(self.file.path)
        if self.makedirs:
            make_folders(folder)
        elif not os.path.isdir(folder):
            raise StateError(f"{self.file.path}: file not found, and neither is its folder")
        self.file.save(self.text, self.backup, **self.access())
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
    if not os.path.isabs(os.path.expanduser(name)):
        raise StateError(f"Specified file {name} is not an absolute path")
    file = TextFile(name, encoding, raw_endings)
    if not (file.exists or may_lack):
        raise StateError(f"{file.path}: file not found")
    return file.require_text() if file.exists else file


class TextSources(Templating, frozen=True):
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


def as_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]
