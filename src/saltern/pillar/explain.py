"""Where a pillar value came from."""

from typing import Any

from saltern.dialect.keypath import traverse
from saltern.pillar.compiling import begin, finish
from saltern.pillar.rendering import Data
from saltern.registry import Context
from saltern.secrecy.redaction import redact

_MISSING = object()


def explain_pillar(
    ctx: Context,
    key: str,
    pillarenv: str | None = None,
    labels: dict[str, str] | None = None,
    delimiter: str = ":",
) -> dict[str, Any]:
    """Render pillar, and list the sources that set or removed `key`, in the order of merging.

    `ctx` is as for `compile_pillar`. Decrypted values are redacted.
    """
    render = begin(ctx, pillarenv, labels)
    render.trace = []
    final = traverse(finish(render), key, _MISSING, delimiter)
    sources = []
    so_far: Data = {}
    for given in render.trace:
        was_set = traverse(so_far, key, _MISSING, delimiter) is not _MISSING
        is_set = (
            traverse(render.merge(so_far, given.data), key, _MISSING, delimiter) is not _MISSING
        )
        value = traverse(given.data, key, _MISSING, delimiter)
        origin: Data = {"source": given.source, "saltenv": given.saltenv, "via": list(given.via)}
        names = sorted(given.grains - {"id"}, key=str)
        origin["grains"] = {name: ctx.grains.get(name) for name in names}
        origin = {name: detail for name, detail in origin.items() if detail}
        if value is not _MISSING:
            sources.append(origin | {"value": value})
        elif was_set and not is_set:  # it replaced a parent of the key
            sources.append(origin | {"removes": True})
    outcome = {"found": False} if final is _MISSING else {"found": True, "value": final}
    return redact({"key": key, **outcome, "sources": sources}, ctx.secrets.decrypted)
