"""Saltern runs Salt's state trees, pillar, config files and commands."""

__version__ = "0.2.0.dev0"

# The Salt release whose behaviour Saltern follows. Trees branch on it.
SALT_VERSION = (3008, 4)
