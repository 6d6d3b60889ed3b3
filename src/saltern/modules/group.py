"""Groups of users."""

from typing import Any

from saltern.modules.user import records
from saltern.registry import Context, execution


@execution("group.info")
def info(ctx: Context, name: str, root: str | None = None) -> dict[str, Any]:
    """Describe a group; {} if there is none. `root` reads another system's files.

    Example: salt '*' group.info adm
    """
    group = records.find_group(name, root)
    return records.describe_group(group) if group else {}
