"""The text of a .repo file, edited so that everything else in it stays as it is."""

import re
from collections.abc import Mapping, Sequence

_OPTION = r"(?m)^({})[ \t]*=(.*(?:\n[ \t]+\S.*)*)\n?"
_ANY_OPTION = _OPTION.format(r"[\w.-]+")


def read_repos(text: str) -> dict[str, dict[str, str]]:
    return {
        name: {key: _unfolded(value) for key, value in re.findall(_ANY_OPTION, text[start:end])}
        for name, (start, end) in _sections(text).items()
    }


def with_repo(text: str, name: str, options: Mapping[str, str], comments: Sequence[str]) -> str:
    """Set a repository's options, removing those with an empty value, and add missing comments."""
    text += "\n" if text and not text.endswith("\n") else ""
    if name not in _sections(text):
        text += f"[{name}]\n\n"
    start, end = _sections(text)[name]
    section = text[start:end]
    for key, value in options.items():
        found = re.search(_OPTION.format(re.escape(key)), section)
        if found and _unfolded(found[2]) == _unfolded(value):
            continue
        first, last = found.span() if found else (_end_of_options(section),) * 2
        # Further lines are indented, so that none is read as an option or a section.
        line = f"{key}=" + _unfolded(value).replace("\n", "\n ") + "\n" if value else ""
        section = section[:first] + line + section[last:]
    missing = "".join(f"{line}\n" for line in comments if line not in section.splitlines())
    middle = _end_of_options(section)
    return text[:start] + section[:middle] + missing + section[middle:] + text[end:]


def without_repo(text: str, name: str) -> str:
    """Comments that a gap parts from its options stay: they introduce the next section."""
    start, end = _sections(text)[name]
    rest = text[start + _end_of_options(text[start:end]) :]
    own = re.match(r"(?:[#;].*\n)*(?:\n+|\Z)", rest)
    return text[:start] + rest[own.end() if own else 0 :]


def _sections(text: str) -> dict[str, tuple[int, int]]:
    headers = list(re.finditer(r"(?m)^\[(.+?)\]", text))
    ends = [*(header.start() for header in headers[1:]), len(text)]
    return {header[1]: (header.start(), end) for header, end in zip(headers, ends, strict=False)}


def _end_of_options(section: str) -> int:
    ends = (found.end() for found in re.finditer(_ANY_OPTION, section))
    return max(ends, default=len(section.partition("\n")[0]) + 1)


def _unfolded(value: str) -> str:
    return "\n".join(filter(None, map(str.strip, value.splitlines())))
