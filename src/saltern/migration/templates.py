"""What `saltern check` learns from templates without rendering them."""

import re
from collections.abc import Callable, Iterator

from saltern.engine.templates import template_text
from saltern.errors import SalternError
from saltern.migration.findings import lacks_named_in
from saltern.registry import Context
from saltern.registry.chunk import Chunk
from saltern.registry.published import extension_hint
from saltern.render.renderer import state_renderer

_CALL = re.compile(r"""\bsalt(?:\[['"](\w+\.\w+)['"]\]|\.(\w+\.\w+))\s*\(""")
_NOT_TEMPLATES = (".py", ".md", ".rst")


def unknown_calls(ctx: Context, saltenv: str, is_wanted: Callable[[str], bool]) -> Iterator[str]:
    """Calls of missing functions, which this minion's grains and pillar may never reach."""
    reported = set()
    for path in ctx.files.walk("", saltenv).files:
        if path.endswith(_NOT_TEMPLATES) or not is_wanted(path.replace("/", ".")):
            continue
        text = template_text(ctx, path, saltenv)
        for call in _CALL.finditer(text):
            name = call[1] or call[2]
            if name not in reported and ctx.find(name) is None:
                reported.add(name)
                place = f"{path}, line {text.count(chr(10), 0, call.start()) + 1}"
                yield f"{place}: {name} is named here, but not available.{extension_hint(name)}"


def missing_engine(ctx: Context, chunk: Chunk) -> str | None:
    """Why the engine that a state's `template` names is not there."""
    engine = chunk.arguments.get("template")
    if chunk.module not in ("file", "cmd", "cron") or not engine or not isinstance(engine, str):
        return None
    try:
        ctx.shared(state_renderer).template("", "", chunk.saltenv or "base", {}, engine)
    except SalternError as error:
        if any(lacks_named_in(str(error))):
            return str(error).removeprefix(": ")
    return None
