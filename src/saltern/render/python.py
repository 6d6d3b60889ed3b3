"""The `py` renderer: a Python file whose `run()` returns the result."""

from traceback import walk_tb
from typing import Any

from saltern.errors import RenderError, SalternError
from saltern.render.source import Source


def render_python(text: str, source: Source) -> Any:
    names = _namespace(source)
    try:
        exec(compile(text, source.file, "exec", dont_inherit=True), names)
        if callable(run := names.get("run")):
            return run()
    except (Exception, SystemExit) as error:  # noqa: BLE001 - a user's code may raise anything
        raise _locate(error, text, source.file) from None
    raise RenderError("the py renderer needs a function named run()", source.file)


def _namespace(source: Source) -> dict[str, Any]:
    ctx = source.ctx
    names = dict(ctx.extensions.namespace())
    data = {"grains": names["__grains__"], "pillar": ctx.pillar, "opts": ctx.opts}
    names |= {f"__{name}__": value for name, value in data.items()}
    names |= data | {"salt": names["__salt__"], "saltenv": source.saltenv}
    names |= {"__env__": source.saltenv, "__sls__": source.variables.get("sls", "")}
    names |= {"__name__": source.file.rpartition("/")[2].partition(".")[0]}
    names |= {"__file__": source.variables.get("tplpath", source.file)}
    return names | source.variables


def _locate(error: BaseException, text: str, file: str) -> RenderError:
    if isinstance(error, SyntaxError) and error.filename == file:
        return RenderError(f"Python syntax error: {error.msg}", file, error.lineno, text)
    frames = walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == file]
    cause = str(error) if isinstance(error, SalternError) else f"{type(error).__name__}: {error}"
    return RenderError(cause, file, lines[-1] if lines else None, text)
