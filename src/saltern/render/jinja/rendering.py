"""Rendering a text with Jinja, which is imported only if the text makes use of it."""

from saltern.errors import RenderError
from saltern.render.jinja.options import read_options
from saltern.render.source import Source


def render_jinja(written: str, source: Source) -> str:
    text, options = read_options(written, source)
    if not options and not any(mark in text for mark in ("{{", "{%", "{#", "\r")):
        return text
    from saltern.render.jinja.templates import render_template

    # Jinja drops a template's last line end, and Salt puts it back.
    ending = dict(options).get("newline_sequence", "\n") if text.endswith("\n") else ""
    try:
        return render_template(text, source, options) + str(ending)
    except RenderError as error:
        if error.line and error.source == text != written:  # count the header's line again
            error.line, error.source = error.line + 1, written
        raise
