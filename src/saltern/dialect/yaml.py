"""Salt's dialect of YAML."""

from typing import Any

import yaml

from saltern.errors import YamlError


def load_yaml(text: str, file: str = "<string>") -> Any:
    """Parse one document. `file` names it in errors."""
    try:
        return yaml.load(text, Loader=yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise YamlError(str(error), file) from None


def load_yaml_file(path: str) -> Any:
    """Parse a file on this host. Raises OSError or a SourceError."""
    with open(path, encoding="utf-8-sig") as file:
        return load_yaml(file.read(), path)
