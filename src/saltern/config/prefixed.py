"""A group of settings whose keys share a prefix, such as `auth.ldap.`."""

from typing import TypeVar

import msgspec

from saltern.config.settings import Config
from saltern.errors import ConfigError
from saltern.logs import Log

log = Log(__name__)

S = TypeVar("S", bound=msgspec.Struct)


def read_prefixed(config: Config, prefix: str, kind: type[S]) -> S:
    given = {
        str(key).removeprefix(prefix): value
        for key, value in config.raw.items()
        if str(key).startswith(prefix) and value is not None
    }
    for field in msgspec.structs.fields(kind):
        if field.type is str and type(given.get(field.name)) is int:
            raise ConfigError(f"{config.conf_file}: {prefix}{field.name}: put it in quotes")
        if field.required and not given.get(field.name):
            raise ConfigError(f"{config.conf_file}: the setting {prefix}{field.name} is missing")
    for key in sorted(given.keys() - set(kind.__struct_fields__)):
        log.warning("The setting '%s%s' has no effect on Saltern.", prefix, key)
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise ConfigError(f"{config.conf_file}: {str(error).replace('$.', prefix)}") from None
