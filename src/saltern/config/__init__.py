"""Salt's config files, read into typed settings."""

from saltern.config.loading import load_master, load_minion
from saltern.config.settings import Config, MasterConfig, MinionConfig

__all__ = ["Config", "MasterConfig", "MinionConfig", "load_master", "load_minion"]
