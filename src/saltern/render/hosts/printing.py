"""Following a host's text through Python, where only what comes out can be seen."""

from collections.abc import Iterable
from typing import Any

from saltern.registry import Context
from saltern.render.hosts.operations import mask_quoted, note_printed
from saltern.render.hosts.text import HostText, host_text


def follow_output(ctx: Context, output: Any) -> Any:
    """Note the hosts' texts that stand whole in what Python made."""
    if isinstance(output, str) and (host := host_text(ctx)):
        host.add(output, mask_found(output, host.masks()))
    return output


def mask_printed(host: HostText, value: Any, text: str) -> str:
    """The masked copy of `text`, which is how a template printed `value`."""
    note_printed(host, value)
    if not isinstance(value, str) and (mark := host.mark_in(value)):
        return mask_quoted(text, mark)
    known = host.masked(text)
    return known if known != text else mask_found(text, host.masks())


def mask_found(text: str, masks: Iterable[tuple[str, str]]) -> str:
    """Mask each of the texts where it occurs, even with its case changed or its ends trimmed."""
    letters, folded = list(text), _fold(text)
    for known, masked in masks:
        start, part = len(known) - len(known.lstrip()), _fold(known.strip())
        at = folded.find(part) if len(part) > 1 else -1  # one character is as likely the code's
        while at >= 0:
            whole = at >= start and folded.startswith(_fold(known), at - start)
            span = range(len(known)) if whole else range(start, start + len(part))
            for index in span:
                if masked[index] != known[index]:
                    letters[at - start + index] = masked[index]
            at = folded.find(part, at + len(part))
    return "".join(letters)


def _fold(text: str) -> str:
    """Lower case, at the same length."""
    return text.encode(errors="surrogatepass").lower().decode(errors="surrogatepass")
