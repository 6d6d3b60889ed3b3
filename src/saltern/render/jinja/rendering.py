"""Rendering a text with Jinja, which is imported only if the text has to be rendered anew."""

from collections.abc import Callable
from functools import partial

from saltern.errors import RenderError
from saltern.render.hosts.text import host_text
from saltern.render.jinja.options import Options, read_options
from saltern.render.reuse.job import reuse_for
from saltern.render.source import Source


def render_jinja(written: str, source: Source) -> str:
    text, options = read_options(written, source)
    if not options and not any(mark in text for mark in ("{{", "{%", "{#", "\r")):
        return text
    render = partial(_render, written, text, options)
    reuse = written == source.text and reuse_for(source.ctx)  # or else it may be decrypted text
    return reuse.jinja(source, render) if reuse else render(source)


def _render(written: str, text: str, options: Options, source: Source) -> str:
    from saltern.render.jinja import library  # noqa: F401
    from saltern.render.jinja.templates import Render, render_template

    make_render: Callable[[], Render] = partial(Render, source, options)
    if host := host_text(source.ctx):
        from saltern.render.jinja.tracking import TrackingRender

        if mark := host.mark_in(written):
            raise host.error(mark, "be part of a template. Pass it as a variable", source.file)
        make_render = partial(TrackingRender, source, options, host)

    # Jinja drops a template's last line end, and Salt puts it back.
    ending = dict(options).get("newline_sequence", "\n") if text.endswith("\n") else ""
    try:
        return render_template(text, source, make_render, str(ending))
    except RenderError as error:
        if error.line and error.source == text != written:  # count the header's line again
            error.line, error.source = error.line + 1, written
        raise
