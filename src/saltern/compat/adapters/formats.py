"""`salt.utils.json`, `salt.utils.yaml` and `salt.serializers`."""

import json
from typing import IO, Any

from saltern.compat.adapters.exceptions import DeserializationError, SerializationError
from saltern.compat.dunders import plain, unwrap
from saltern.dialect import serializers
from saltern.errors import SalternError, YamlError


def dumps(obj: Any, **options: Any) -> str:
    return json.dumps(plain(obj), **options)


def dump(obj: Any, fp: IO[str], **options: Any) -> None:
    fp.write(dumps(obj, **options))


def find_json(text: str) -> Any:
    """The first JSON document that starts a line of a program's output."""
    lines = text.splitlines()
    for number, line in enumerate(lines):
        if line.lstrip().startswith(("{", "[")):
            try:
                return json.JSONDecoder().raw_decode("\n".join(lines[number:]).lstrip())[0]
            except ValueError:
                continue
    raise ValueError("The text holds no JSON")


def safe_load(stream: Any, Loader: Any = None) -> Any:
    """Read Salt's dialect. A fault is raised as PyYAML's error, which is what callers catch."""
    from saltern.dialect.yaml import load_yaml

    try:
        return load_yaml(_text(stream), str(getattr(stream, "name", "<string>")))
    except YamlError as error:
        from yaml.parser import ParserError

        raise ParserError(problem=f"{error.place}: {error.cause}") from None


def safe_dump(data: Any, stream: IO[str] | None = None, **options: Any) -> str | None:
    from saltern.dialect.dumping import dump_yaml

    text = dump_yaml(unwrap(data), **options)
    if stream is None:
        return text
    stream.write(text)
    return None


def to_json(obj: Any, **options: Any) -> str:
    return _serialize("json", obj, options)


def to_yaml(obj: Any, **options: Any) -> str:
    return _serialize("yaml", obj, options).strip()


def from_json(stream_or_string: Any, **options: Any) -> Any:
    return _deserialize("json", stream_or_string, options)


def from_yaml(stream_or_string: Any, **options: Any) -> Any:
    return _deserialize("yaml", stream_or_string, options)


def _serialize(format: str, data: Any, options: dict[str, Any]) -> str:
    try:
        return serializers.serialize(format, plain(data), **options)
    except SalternError as error:
        raise SerializationError(error) from None


def _deserialize(format: str, source: Any, options: dict[str, Any]) -> Any:
    try:
        return serializers.deserialize(format, _text(source), **options)
    except SalternError as error:
        raise DeserializationError(error) from None


def _text(source: Any) -> str:
    content = source.read() if hasattr(source, "read") else source
    return content.decode("utf-8-sig") if isinstance(content, bytes) else str(content)
