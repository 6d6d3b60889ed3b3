"""What an error may quote of a text that holds secrets."""

import re

from saltern.errors import SourceError
from saltern.secrecy import MASK
from saltern.secrecy.names import SecretNames

_EXCERPT_LINE = r"(?m)^([> ] +\d+ \| )(.*)$"  # a filter's error has the text that it was given


def quotable(rendered: str, written: str) -> str:
    """`rendered`, with each line cut off where it stops being what the user wrote."""
    lines = {line.strip() for line in written.split("\n")} | {""}
    starts = sorted({re.split(r"\{[{%]", line)[0] for line in lines}, key=len, reverse=True)

    def cut(line: str) -> str:
        text = line.lstrip()
        start = next(start for start in starts if text.startswith(start))
        return f"{line[: len(line) - len(text)]}{start}{MASK}"

    return "\n".join(line if line.strip() in lines else cut(line) for line in rendered.split("\n"))


def hide_rendered_lines(error: SourceError, written: str) -> None:
    """For a fault in text that a template made, or that was decrypted."""
    shown = quotable(error.source or "", written)
    cause = re.sub(_EXCERPT_LINE, lambda line: line[1] + quotable(line[2], written), error.cause)
    if (shown, cause) != (error.source or "", error.cause):
        error.cause, error.source = _without_quotes(cause, written), shown


def hide_secret_lines(error: SourceError, names: SecretNames) -> None:
    """For a pillar file that does not load, so that only its text tells what is secret."""
    lines, depth = [], None  # of the secret key whose block this is
    for line in (error.source or "").split("\n"):
        indent = len(line) - len(line.lstrip(" \t-"))
        if depth is not None and (indent > depth or not line.strip()):
            lines.append(line and line[:indent] + MASK)
            continue
        keys = re.finditer(r"""(?<![\w.-])([\w.-]+)['"]?\s*[:=]""", line)
        key = next((key for key in keys if key[1] in names), None)
        depth = indent if key else None
        lines.append(f"{line[: key.end()]} {MASK}" if key and line[key.end() :].strip() else line)
    if (shown := "\n".join(lines)) != (error.source or ""):
        is_on_hidden_line = MASK in "".join(lines[(error.line or 1) - 1 :][:1])
        error.cause = _without_quotes(error.cause, shown) if is_on_hidden_line else error.cause
        error.source = shown


def _without_quotes(cause: str, public: str) -> str:
    """A parser quotes the alias, tag or key that it stumbled on. One character tells little."""

    def hide(quote: re.Match[str]) -> str:
        return quote[0] if len(quote[2]) <= 2 or quote[2] in public else f"'{MASK}'"

    return re.sub(r"""(?<!\w)(['"])(.*?)\1(?!\w)""", hide, cause)
