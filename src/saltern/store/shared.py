"""The `store` setting."""

from typing import TYPE_CHECKING

from saltern.config import Config, MasterConfig
from saltern.errors import ConfigError, how_to_install

if TYPE_CHECKING:
    from saltern.store.postgres import PostgresDatabase


def shared_database(config: Config) -> "PostgresDatabase | None":
    """The database of the cluster that this master is part of, if it is."""
    return connect(config.store) if isinstance(config, MasterConfig) and config.store else None


def connect(url: str) -> "PostgresDatabase":
    if not url.startswith(("postgresql://", "postgres://")):
        raise ConfigError("store: expected a URL such as postgresql://user@host/database")
    try:
        from saltern.store.postgres import PostgresDatabase
    except ImportError:
        raise ConfigError(f"store: for PostgreSQL, {how_to_install('postgresql')}") from None
    return PostgresDatabase(url)
