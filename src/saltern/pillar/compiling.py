"""Compiling pillar."""

from typing import Any

from msgspec import Struct

from saltern.registry import Context


class Pillar(Struct):
    data: dict[str, Any]
    secrets: list[str] = []


def compile_pillar(
    ctx: Context,
    pillarenv: str | None = None,
    override: dict[str, Any] | None = None,
    labels: dict[str, str] | None = None,
) -> Pillar:
    return Pillar(dict(override or {}))
