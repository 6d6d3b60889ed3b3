"""A host's part in `salt-run fleet.diff live=True`."""

import base64
from typing import Any

from msgspec import to_builtins

from saltern.errors import ArgumentError, LinkError
from saltern.messages.codec import unpack
from saltern.registry import Context, execution


@execution("state.preview", effect="writes", on="minion")
def preview(ctx: Context, edits: str) -> dict[str, Any]:
    """Compile the highstate with and without some edits to the tree, and tell what differs.

    `fleet.diff` calls this, and packs the edits. No state runs, but their templates do.

    Example: salt-run fleet.diff '*' states=/srv/review/salt live=True
    """
    from saltern.preview.live import preview_here
    from saltern.preview.trees import Edits

    try:
        unpacked = unpack(base64.b64decode(edits), Edits)
    except (LinkError, ValueError):
        raise ArgumentError("state.preview takes the edits that fleet.diff has packed") from None
    verdict: dict[str, Any] = to_builtins(preview_here(ctx, unpacked), builtin_types=[bytes])
    return verdict
