"""The state tree that a config describes."""

from saltern.config import Config
from saltern.registry.services import Files
from saltern.tree.roots import Roots


def open_state_tree(config: Config) -> Files:
    return Roots(config.file_roots, config)
