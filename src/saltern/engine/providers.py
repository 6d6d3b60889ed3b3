"""A state's `provider` argument: other execution modules, for that state alone."""

from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from saltern.dialect.values import as_list
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.registry.lookup import built_in_for


def read_providers(ctx: Context, chunk: Chunk) -> tuple[dict[str, str], list[str]]:
    """The provider for each module, and the names that are no provider."""
    given = chunk.controls.provider
    entries = as_list(given) if isinstance(given, list | dict) else [{chunk.module: given}]
    named = {
        str(module): str(provider)
        for entry in entries
        if isinstance(entry, dict)
        for module, provider in entry.items()
    }
    users = ctx.extensions.sources("modules")
    known = {module: name for module, name in named.items() if name in users or built_in_for(name)}
    unknown = [name for module, name in named.items() if module not in known]
    return known, unknown + [str(entry) for entry in entries if not isinstance(entry, dict)]


@contextmanager
def using_providers(ctx: Context, providers: dict[str, str]) -> Iterator[None]:
    def configure(wanted: dict[str, str]) -> None:
        ctx.config = replace(ctx.config, providers=wanted)
        ctx.extensions.reload()
        for module in providers:
            ctx.forget_module(module)

    usual = ctx.config.providers
    configure(usual | providers)
    try:
        yield
    finally:
        configure(usual)
