"""Facts about this host."""

from typing import Any

from saltern.config import Config


def collect_grains(config: Config, custom: Any = None) -> dict[str, Any]:
    """Core grains, then users' own, then the static ones."""
    return {"id": config.id, **config.grains}
