"""Slots: arguments such as `__slot__:salt:user.info(web).home ~ /bin`, filled as a state starts."""

from typing import Any

from msgspec import Struct

from saltern.dialect.keypath import traverse
from saltern.errors import ArgumentError
from saltern.registry import Context

_MARK = "__slot__:"
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Slot(Struct, frozen=True):
    function: str
    args: list[str]
    kwargs: dict[str, str]
    key: str = ""  # a dotted path into what the function returns
    suffix: str | None = None


def fill_slots(ctx: Context, value: Any, depth: int = 3) -> Any:
    """Replace the slots in a mapping of arguments, in their lists and mappings too."""
    if isinstance(value, str):
        return _evaluate(ctx, value) if value.startswith(_MARK) else value
    if depth and type(value) is dict:
        return {key: fill_slots(ctx, each, depth - 1) for key, each in value.items()}
    if depth and type(value) is list:
        return [fill_slots(ctx, each, depth - 1) for each in value]
    return value


def find_slots(value: Any, depth: int = 3) -> list[str]:
    """The slots that `fill_slots` would replace."""
    if isinstance(value, str):
        return [value] if value.startswith(_MARK) else []
    members = value.values() if type(value) is dict else value if type(value) is list else ()
    return [slot for each in members for slot in find_slots(each, depth - 1)] if depth else []


def _evaluate(ctx: Context, text: str) -> Any:
    slot = parse_slot(text)
    value = ctx.call(slot.function, *slot.args, **slot.kwargs)
    if slot.key:
        value = traverse(value, slot.key, None, ".")
    if slot.suffix is None:
        return value
    if not isinstance(value, str):
        raise ArgumentError(f"Cannot append to the slot '{text}': its value is not text")
    return value + slot.suffix


def parse_slot(text: str) -> Slot:
    """Arguments are always text, and lose their unquoted spaces, as in Salt."""
    import io
    import shlex

    kind, _, call = text.removeprefix(_MARK).partition(":")
    function, opened, rest = call.partition("(")
    unread = io.StringIO(rest)
    lexer = shlex.shlex(unread, posix=True)
    lexer.commenters, lexer.escapedquotes = "", "\"'"
    try:
        parsed = _read_arguments(lexer) if kind == "salt" and opened else None
    except ValueError:  # an unclosed quote
        parsed = None
    if parsed is None:
        raise ArgumentError(f"'{text}' is not of the form __slot__:salt:module.function(...)")
    key, appends, suffix = unread.read().partition("~")
    return Slot(
        function.strip(),
        *parsed,
        key=key.strip().removeprefix("."),
        suffix=_unquote(suffix.strip()) if appends else None,
    )


def _read_arguments(tokens: Any) -> tuple[list[str], dict[str, str]] | None:
    """Read up to the closing parenthesis; None if there is none."""
    args: list[str] = []
    kwargs: dict[str, str] = {}
    words: list[str] = []
    expected: list[str] = []  # the closers of open brackets
    keyword = ""
    for token in tokens:
        if token in _CLOSERS:
            expected.append(_CLOSERS[token])
        elif expected:
            expected = expected[:-1] if token == expected[-1] else expected
        elif token == "=" and not keyword:
            keyword, words = "".join(words), []
            continue
        elif token in (",", ")"):
            if keyword:
                kwargs[keyword] = "".join(words)
            elif words:
                args.append("".join(words))
            if token == ")":
                return args, kwargs
            keyword, words = "", []
            continue
        words.append(token)
    return None


def _unquote(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text
