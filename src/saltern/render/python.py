"""The `py` renderer: a Python file whose `run()` returns the result."""

from collections.abc import Mapping
from traceback import walk_tb
from typing import Any

from saltern.errors import RenderError, SalternError
from saltern.render.hosts.printing import follow_output
from saltern.render.source import Source


def render_python(text: str, source: Source) -> Any:
    names = namespace(source)
    try:
        exec(compile(text, source.file, "exec", dont_inherit=True), names)
        if callable(run := names.get("run")):
            return follow_output(source.ctx, run())
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
        raise locate(error, {source.file: text}, source.file) from None
    raise RenderError("the py renderer needs a function named run()", source.file)


def namespace(source: Source) -> dict[str, Any]:
    ctx = source.ctx
    names = dict(ctx.extensions.namespace())
    data = {"grains": names["__grains__"], "pillar": ctx.pillar, "opts": ctx.opts}
    names |= {f"__{name}__": value for name, value in data.items()}
    names |= data | {"salt": names["__salt__"], "saltenv": source.saltenv}
    names |= {"__env__": source.saltenv, "__sls__": source.variables.get("sls", "")}
    names |= {"__name__": source.file.rpartition("/")[2].partition(".")[0]}
    names |= {"__file__": source.variables.get("tplpath", source.file)}
    return names | source.variables


def locate(error: BaseException, texts: Mapping[str, str], file: str) -> RenderError:
    """Point at the last line that ran in any of these files."""
    if isinstance(error, SyntaxError) and error.filename == file:
        return RenderError(f"Python syntax error: {error.msg}", file, error.lineno, texts[file])
    ran = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    file, line = next((place for place in reversed(ran) if place[0] in texts), (file, None))
    return RenderError(describe(error), file, line, texts[file])


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, SalternError) else f"{type(error).__name__}: {error}"
