"""The files that `--grains` and `--answers` name."""

import re
from typing import Any

from saltern.dialect.yaml import load_yaml_file
from saltern.errors import ArgumentError, SourceError, describe_os_error


def read_mapping(path: str, of_what: str) -> dict[str, Any]:
    try:
        data = load_yaml_file(path) or {}
    except OSError as error:
        raise ArgumentError(f"Cannot read {describe_os_error(error)}") from None
    except SourceError as error:
        raise ArgumentError(f"{error.place}: {error.cause}") from None
    if not isinstance(data, dict):
        raise ArgumentError(f"{path} must hold a mapping of {of_what}")
    return {str(key): value for key, value in data.items()}


def read_grains(path: str) -> dict[str, dict[str, Any]]:
    """As `salt '*' grains.items --out=json --static` prints. A silent minion has text there."""
    found = read_mapping(path, "minion ids to their grains")
    grains = {host: each for host, each in found.items() if isinstance(each, dict)}
    if not grains:
        raise ArgumentError(f"{path} must hold a mapping of minion ids to their grains")
    return grains


def read_answers(path: str) -> dict[str, Any]:
    answers = read_mapping(path, "functions to their answers")
    for name, answer in answers.items():
        if not re.fullmatch(r"\w+\.\w+", name):
            raise ArgumentError(f"{path}: '{name}' is not a function's name, such as cmd.run")
        if isinstance(answer, dict) and list(answer) == ["when"]:
            try:
                answer["when"] = {re.compile(str(k)).pattern: v for k, v in answer["when"].items()}
            except (re.error, AttributeError):
                cause = "'when' must map regular expressions to answers"
                raise ArgumentError(f"{path}: {name}: {cause}") from None
    return answers
