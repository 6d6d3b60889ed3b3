"""Compiled template code, kept in memory and on disk. Code holds nothing of any render."""

import marshal
import os
import sys
from collections.abc import Iterable
from functools import cache
from types import CodeType

import jinja2
from jinja2 import nodes

from saltern import __version__
from saltern.dialect.memo import Memo
from saltern.errors import RenderError, did_you_mean
from saltern.host import release
from saltern.render.diskcache import DiskCache
from saltern.render.jinja.operators import AsFilters
from saltern.render.jinja.options import Options
from saltern.render.jinja.sandbox import blank_sandbox

_compiled: Memo[CodeType] = Memo(capacity=32 << 20)


def compile_template(
    text: str,
    file: str,
    options: Options,
    allow_undefined: bool,
    cachedir: str,
    tracking: bool = False,
) -> CodeType:
    """`tracking` makes code for a `TrackingRender`."""
    # Code needs its file's name only to find its neighbours. Copies of other templates share it.
    name = file if any(tag in text for tag in ("import", "include", "extends")) else None
    key = (text, name, options, allow_undefined, tracking)
    if code := _compiled.get(key):
        return code
    disk = DiskCache(os.path.join(cachedir, "templates")) if cachedir else None
    inputs = f"{(_compiler_version(), *key[1:])!r}\n{text}"
    if disk and (frozen := disk.get(inputs)):
        code = marshal.loads(frozen)
    else:
        code = _compile(text, name, file, blank_sandbox(options, allow_undefined), tracking)
        frozen = marshal.dumps(code)
        if disk:
            disk.put(inputs, frozen)
    _compiled.put(key, code, len(text) + 2 * len(frozen))
    return code


@cache
def _compiler_version() -> str:
    # The files' times tell apart two builds that carry the same version.
    times = sorted(release.modification_times(__package__, os.path.dirname(__file__)))
    return f"{sys.version} {jinja2.__version__} {__version__} {times}"


def _compile(
    text: str, name: str | None, file: str, sandbox: jinja2.Environment, tracking: bool
) -> CodeType:
    if not sandbox.extensions:  # only parsing needs them
        sandbox.add_extension("saltern.render.jinja.tags.SaltTags")
    try:
        tree = sandbox.parse(text, name)
        if tracking:
            AsFilters().visit(tree).set_environment(sandbox)
        if "block" not in text and "extends" not in text:
            _spare_searches(tree)
        return sandbox.compile(tree, name)
    except jinja2.TemplateSyntaxError as error:
        cause = f"Jinja syntax error: {error.message}{_hint(str(error.message), sandbox)}"
        raise RenderError(cause, file, error.lineno, text) from None
    except SyntaxError as error:  # {% break %} outside a loop, or blocks nested too deeply
        raise RenderError(f"Jinja syntax error: {error.msg}", file) from None


def _spare_searches(tree: nodes.Template) -> None:
    """Jinja walks the whole tree for each of these, which is a seventh of compiling."""
    absent, find_all = (nodes.Block, nodes.Extends, nodes.ImportedName), tree.find_all
    vars(tree)["find_all"] = lambda kind: iter(()) if kind in absent else find_all(kind)


def _hint(message: str, sandbox: jinja2.Environment) -> str:
    known: dict[str, Iterable[str]] = {
        "No filter named '": sandbox.filters,
        "No test named '": sandbox.tests,
        "Encountered unknown tag '": [
            tag for each in sandbox.iter_extensions() for tag in each.tags
        ],
    }
    for start, names in known.items():
        if message.startswith(start):
            return did_you_mean(message.split("'")[1], names)
    return ""
