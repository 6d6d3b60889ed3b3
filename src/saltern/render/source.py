"""What every renderer is told about the text that it is given."""

from typing import Any

from msgspec import Struct

from saltern.registry import Context
from saltern.registry.services import Files


class Source(Struct, frozen=True):
    ctx: Context
    files: Files  # where imports come from
    text: str  # as the user wrote it, before any renderer
    file: str
    saltenv: str
    variables: dict[str, Any]
    is_pillar: bool = False
