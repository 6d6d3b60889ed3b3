"""The `file.serialize` state."""

import os
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.modules.file.edits.text import QuotingError
from saltern.modules.file.textfile import TextFile
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, parse_mode
from saltern.states._oldfile.access import Ownership, Parents, folder_mode_for
from saltern.states._oldfile.content import Encoding
from saltern.states._oldfile.writing import WantedFile, Writing, plan_file
from saltern.states.file.showing import Showing
from saltern.states.file.steps import Discovery

_DEFAULT_OPTIONS: dict[str, dict[str, Any]] = {
    "yaml": {"default_flow_style": False},
    "json": {"indent": 2, "separators": (",", ": "), "sort_keys": True},
}


class Format(ArgumentGroup, frozen=True, kw_only=True):
    serializer: str | None = None
    formatter: str | None = None
    serializer_opts: Any = None
    deserializer_opts: Any = None

    @property
    def name(self) -> str:
        if self.serializer and self.formatter:
            raise ArgumentError("Only one of serializer and formatter are allowed")
        return (self.serializer or self.formatter or "yaml").lower()

    def write(self, data: Any, encoding: Encoding) -> str:
        from saltern.dialect import serializers

        options = self._options(encoding)
        try:
            return serializers.serialize(self.name, data, **options) + "\n"
        except ArgumentError as error:
            raise QuotingError("Failed to serialize the dataset", f": {error}") from None

    def merge(self, text: str, data: Any, encoding: Encoding) -> tuple[str, dict[Any, Any]]:
        from saltern.modules.file.edits.merging import merge_text

        reading = _flatten(self.deserializer_opts)
        return merge_text(self.name, text, data, self._options(encoding), reading)

    def _options(self, encoding: Encoding) -> dict[str, Any]:
        options = dict(_DEFAULT_OPTIONS.get(self.name, {}))
        if encoding.encoding and self.name == "yaml":
            options["allow_unicode"] = True
        return options | _flatten(self.serializer_opts)


@state("file.serialize")
def serialize(
    ctx: Context,
    name: str,
    dataset: Any = None,
    *,
    form: Format,
    encoding: Encoding,
    ownership: Ownership,
    writing: Writing,
    dataset_pillar: str | None = None,
    mode: Any = None,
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
    name = absolute(name)
    if not create and not os.path.isfile(name):
        return Plan(comment=f"File {name} is not present and is not set for creation")
    if dataset and dataset_pillar:
        raise ArgumentError("Only one of 'dataset' and 'dataset_pillar' is permitted")
    if dataset_pillar and (dataset := traverse(ctx.pillar, dataset_pillar)) is None:
        raise StateError(f"Pillar {dataset_pillar} does not exist")
    if dataset is None:
        raise ArgumentError("Neither 'dataset' nor 'dataset_pillar' was defined")
    old = TextFile(name, encoding.encoding).text if merge_if_exists else ""
    difference: dict[Any, Any] = {}
    content = None
    with Showing(show_changes=writing.shows_diff).errors():
        if not old.strip():
            content = encoding.encode(form.write(dataset, encoding))
        else:
            text, difference = form.merge(old, dataset, encoding)
            content = encoding.encode(text) if difference else None

    access = ownership.access(parse_mode(mode))
    parents = Parents(makedirs, access.with_mode(folder_mode_for(access.mode)))
    steps = plan_file(ctx.config, WantedFile(name, content, access, parents, writing))
    if difference and writing.shows_diff:
        steps = [_reporting(step, difference) for step in steps]
    return Plan(steps, f"File {name} is in the correct state", ownership.warnings)


def _reporting(step: Step, diff: dict[Any, Any]) -> Step:
    def with_diff(report: Change) -> Change:
        return Change(report.comment, report.changes | {"diff": diff})

    return Discovery(with_diff(step.predict()), lambda: with_diff(step.apply()))


def _flatten(options: Any) -> dict[str, Any]:
    """Options are written as a list of one-key mappings, or as one mapping."""
    if not all(isinstance(each, dict) for each in as_list(options)):
        raise ArgumentError("Serializer options must be a list of 'name: value' pairs")
    return {str(key): value for each in as_list(options) for key, value in each.items()}
