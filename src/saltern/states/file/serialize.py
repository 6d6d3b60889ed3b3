"""file.serialize and file.decode: files whose content is given as data."""

import os
from typing import Any

from saltern.dialect.keypath import traverse
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, StateError
from saltern.host.files import digest_of, file_digest, replace_file
from saltern.modules.file.textfile import TextFile
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan, Step
from saltern.registry.types import absolute, parse_mode
from saltern.states.file.access import Ownership, Parents, folder_mode_for
from saltern.states.file.content import Encoding
from saltern.states.file.steps import Action, Discovery
from saltern.states.file.writing import WantedFile, Writing, plan_file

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

        return serializers.serialize(self.name, data, **self._options(encoding)) + "\n"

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

    `merge_if_exists` merges it over the data that the file holds. The remaining arguments are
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


@state("file.decode")
def decode(
    ctx: Context,
    name: str,
    encoded_data: str | None = None,
    contents_pillar: str | None = None,
    encoding_type: str = "base64",
    checksum: str = "md5",
) -> Plan:
    """Keep a file's content equal to base64 text, given inline or in pillar.

    Example:
        /etc/krb5.keytab:
          file.decode:
            - contents_pillar: kerberos:keytab
    """
    from base64 import b64decode

    from saltern.modules.file.checksums import known_algorithm

    path = os.path.realpath(absolute(name))
    if bool(encoded_data) == bool(contents_pillar):
        raise ArgumentError("Specify either the 'encoded_data' or 'contents_pillar' argument.")
    if encoding_type != "base64":
        raise ArgumentError("The only 'encoding_type' is base64")
    text = traverse(ctx.pillar, contents_pillar) if contents_pillar else encoded_data
    if text is None:
        raise StateError(f"Pillar {contents_pillar} does not exist")
    try:
        data = b64decode(text)
    except (ValueError, TypeError) as error:
        raise StateError(f"The data is not base64: {error}") from None
    new = digest_of([data], known_algorithm(checksum))
    old = file_digest(path, checksum) if os.path.isfile(path) else None
    if old == new:
        return Plan(comment="File is in the correct state.")
    changes = {"old": old, "new": new}
    predicted = Change("File is set to be updated.", changes if old else {})
    done = Change("File was updated.", changes)
    return Plan([Action(predicted, done, lambda: replace_file(path, data))])
