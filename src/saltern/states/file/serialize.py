"""The `file.serialize` state."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from saltern.dialect.keypath import traverse
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.edits.merging import merge_text, write_data
from saltern.modules.file.textfile import TextFile
from saltern.ops import Parents, WriteFile
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Items, Mode
from saltern.states.file.access import Ownership, folder_mode_for
from saltern.states.file.content import Encoding, Literal
from saltern.states.file.writing import WantedFile, Writing, plan_file

_DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {
    "yaml": {"default_flow_style": False},
    "json": {"indent": 2, "separators": (",", ": "), "sort_keys": True},
}


class Format(ArgumentGroup, frozen=True, kw_only=True):
    serializer: str | None = None
    formatter: str | None = None
    serializer_opts: Items = ()
    deserializer_opts: Items = ()

    @property
    def name(self) -> str:
        if self.serializer and self.formatter:
            raise ArgumentError("Only one of serializer and formatter are allowed")
        return (self.serializer or self.formatter or "yaml").lower()

    def write(self, data: Any, encoding: Encoding) -> str:
        return write_data(self.name, data, self._options(encoding))

    def merge(self, text: str, data: Any, encoding: Encoding) -> tuple[str, dict[Any, Any]]:
        reading = _flatten(self.deserializer_opts)
        return merge_text(self.name, text, data, self._options(encoding), reading)

    def _options(self, encoding: Encoding) -> dict[str, Any]:
        options = dict(_DEFAULT_OPTIONS.get(self.name, {}))
        if encoding.encoding and self.name == "yaml":
            options["allow_unicode"] = True
        return options | _flatten(self.serializer_opts)


@state("file.serialize")
def serialize(
    ctx: ReadContext,
    name: AbsolutePath,
    dataset: Any = None,
    *,
    form: Format,
    encoding: Encoding,
    ownership: Ownership,
    writing: Writing,
    dataset_pillar: str | None = None,
    mode: Mode = None,
    makedirs: bool = False,
    create: bool = True,
    merge_if_exists: bool = False,
) -> Plan:
    """Keep `dataset`, or the pillar at `dataset_pillar`, in a file as YAML, JSON, TOML and so on.

    `merge_if_exists` merges it over the data that the file holds. Values that it does not name stay
    as they are written, but YAML and INI files lose their comments. The remaining arguments are
    those of `file.managed`.

    Example:
        /etc/docker/daemon.json:
          file.serialize:
            - serializer: json
            - dataset: {log-driver: journald}
    """
    if not create and not ctx.host.is_file(name):
        return Plan(comment=f"File {name} is not present and is not set for creation")
    if dataset and dataset_pillar:
        raise ArgumentError("Only one of 'dataset' and 'dataset_pillar' is permitted")
    if dataset_pillar and (dataset := traverse(ctx.pillar, dataset_pillar)) is None:
        raise StateError(f"Pillar {dataset_pillar} does not exist")
    if dataset is None:
        raise ArgumentError("Neither 'dataset' nor 'dataset_pillar' was defined")
    old = TextFile(name, encoding.encoding) if merge_if_exists else None
    difference: dict[Any, Any] = {}
    with writing.errors():
        if old and old.text.strip():
            text, difference = form.merge(old.text, dataset, encoding)
            content = Literal(old.encode(text)) if difference else None
        else:
            content = Literal(encoding.encode(form.write(dataset, encoding)))

    access = ownership.access(mode)
    parents = Parents(create=makedirs, access=access.with_mode(folder_mode_for(mode)))
    wanted = WantedFile(name=name, content=content, access=access, parents=parents, writing=writing)
    steps = plan_file(ctx, wanted)
    if old:
        steps = [_merging(step, old, difference if writing.shows_diff else {}) for step in steps]
    warnings = ownership.warnings
    if form.deserializer_opts and not merge_if_exists:
        warnings = [*warnings, "'deserializer_opts' has no effect without 'merge_if_exists'."]
    return Plan(steps, f"File {name} is in the correct state", warnings)


def _merging(step: Step, old: TextFile, difference: dict[Any, Any]) -> Step:
    """Have the write expect the text that was merged, and report data in place of lines."""
    if not isinstance(step.op, WriteFile):
        return step
    predicted, done = (
        Change(report.comment, report.changes | {"diff": difference})
        if difference and isinstance(report, Change)
        else report
        for report in (step.predicted, step.done)
    )
    return replace(step, expect=old.found, predicted=predicted, done=done)


def _flatten(options: Sequence[Any]) -> dict[str, Any]:
    """Options are written as a list of one-key mappings, or as one mapping."""
    if not all(isinstance(each, dict) for each in options):
        raise ArgumentError("Serializer options must be a list of 'name: value' pairs")
    return {str(key): value for each in options for key, value in each.items()}
