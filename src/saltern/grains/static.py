"""The `grains` file beside the config, which `grains.setval` and operators write."""

import os
from typing import Any

from saltern.config import Config
from saltern.errors import ConfigError, SourceError, describe_os_error


def static_path(config: Config) -> str:
    folder = getattr(config, "own_dir", None) or os.path.dirname(config.conf_file)  # a device's
    return os.path.join(folder, "grains")


def read_static(config: Config) -> dict[str, Any]:
    """A broken file is an error: passing over it would silently strip a host of its roles."""
    path = static_path(config)
    if not os.path.isfile(path):
        return {}
    from saltern.dialect.yaml import load_yaml_file

    try:
        grains = load_yaml_file(path)
    except OSError as error:
        raise ConfigError(f"Cannot read {describe_os_error(error)}") from None
    except SourceError as error:
        raise ConfigError(f"{error.place}: {error.cause}") from None
    if grains is None:
        return {}
    if not isinstance(grains, dict):
        raise ConfigError(f"{path}: expected a mapping of grains, such as 'role: web'")
    return grains
