"""A masterless host's first custom grains, without which its pillar may not render."""

import os
from typing import Any

from saltern.config import MinionConfig


def first_sync(config: MinionConfig) -> dict[str, Any] | None:
    """The arguments for `saltutil.sync_grains`, if the tree has grains and the host has none."""
    saltenv = config.saltenv or "base"
    is_offered = any(os.path.isdir(f"{r}/_grains") for r in config.file_roots.get(saltenv, ()))
    is_lacking = not os.path.isdir(f"{config.extension_modules}/grains")
    if config.is_masterless and config.autoload_dynamic_modules and is_offered and is_lacking:
        return {"saltenv": saltenv, "refresh": False}
    return None
