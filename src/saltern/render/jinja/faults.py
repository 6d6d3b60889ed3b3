"""Turning whatever a template raised into an error that points at the user's line."""

import re
from collections.abc import Mapping
from traceback import walk_tb
from types import FrameType

from jinja2 import Template, TemplateError, Undefined, UndefinedError
from jinja2.exceptions import SecurityError
from jinja2.utils import missing
from msgspec import Struct

from saltern.errors import (
    RenderError,
    SalternError,
    SourceError,
    describe_os_error,
    did_you_mean,
)

_LONGEST_CHAIN = 10


class _Step(Struct, frozen=True):
    file: str
    line: int
    text: str
    frame: FrameType


def explain(error: Exception, file: str, texts: Mapping[Template, str]) -> SourceError:
    """`texts` holds the templates of this render; a function that it called may run others."""
    steps = [
        _Step(str(template.name), template.get_corresponding_lineno(line), texts[template], frame)
        for frame, line in walk_tb(error.__traceback__)
        if (template := frame.f_globals.get("__jinja_template__")) in texts and template
    ]
    if isinstance(error, SourceError):
        fault = error
    elif steps:
        last = steps.pop()
        fault = RenderError(_describe(error, last.frame), last.file, last.line, last.text)
    else:
        fault = RenderError(_describe(error, None), file)
    places = dict.fromkeys(f"{step.file}, line {step.line}" for step in reversed(steps))
    known = (fault.place, *re.findall(r"\n  reached from (.*)", fault.cause))
    chain = [place for place in places if place not in known][:_LONGEST_CHAIN]
    fault.cause += "".join(f"\n  reached from {place}" for place in chain)
    return fault


def _describe(error: Exception, frame: FrameType | None) -> str:
    if isinstance(error, UndefinedError):
        message = str(error.args[0])
        if frame and (variable := re.fullmatch(r"'(\w+)' is undefined", message)):
            return f"Jinja variable {message}.{did_you_mean(variable[1], _variables(frame))}"
        return message
    if isinstance(error, SecurityError):
        return f"the sandbox refuses this: {error}"
    if isinstance(error, TemplateError):
        return str(error.message or error)
    if isinstance(error, SalternError):
        return str(error)
    if isinstance(error, RecursionError):
        return "endless recursion: a template includes or imports itself, or a macro never returns"
    if isinstance(error, OSError):
        return describe_os_error(error)
    return f"{type(error).__name__}: {error}"


def _variables(frame: FrameType) -> set[str]:
    # Jinja compiles the variable `port` to a local such as `l_1_port`.
    names = {
        name.split("_", 2)[2]
        for name, value in frame.f_locals.items()
        if re.match(r"l_\d+_", name) and value is not missing and not isinstance(value, Undefined)
    }
    context = frame.f_locals.get("context")
    return names | set(context.get_all() if context else ())
