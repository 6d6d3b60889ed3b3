"""The text of one logrotate file. An edit touches only the lines of its directive."""

import re
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.inputs import one_line
from saltern.modules.file.edits.text import indentation, split_lines, terminated

Value = bool | int | str | list[str]

_SCRIPTS = ("firstaction", "lastaction", "prerotate", "postrotate", "preremove")
_INTERVALS = ("hourly", "daily", "weekly", "monthly", "yearly")
_INDENT = "    "

_BLANK = re.compile(r"(?:\s+|#.*)*")
_DIRECTIVE = re.compile(r"([A-Za-z]\w*)[ \t]*=?[ \t]*(.*?)(?=[ \t\r]*$|[ \t]*(?<=\s)\}\s*$)", re.M)
_END_OF_SCRIPT = re.compile(r"^[ \t]*endscript\b", re.M)
_LOG_PATH = re.compile(r"""'[^'\n]*'|"[^"\n]*"|(?:\\.|[^\s{}])+""")
_STARTS_PATH = tuple("/~\"'*?[")


class Directive(Struct, frozen=True):
    name: str
    value: Value  # True if it has no argument; a script is its lines
    start: int  # positions in the file's text
    end: int

    def is_for(self, key: str) -> bool:
        return key == self.name


class Block(Struct, frozen=True):
    """The directives for some log files."""

    paths: list[str]
    directives: list[Directive]
    end: int  # the position of its closing brace

    def is_for(self, key: str) -> bool:
        """Whether `key` is one of its paths, or all of them."""
        paths = [path.strip("\"'") for path in self.paths]
        asked = [path.strip("\"'") for path in _LOG_PATH.findall(key)]
        return key.strip("\"'") in paths or asked == paths


def parse(text: str, file: str) -> list[Directive | Block]:
    """List the global directives and the blocks in their order. `file` names the text in errors."""

    def fault(position: int, cause: str) -> CommandError:
        return CommandError(f"{file}, line {text.count(chr(10), 0, position) + 1}: {cause}")

    entries: list[Directive | Block] = []
    paths: list[str] = []
    inside: list[Directive] | None = None
    position = opened = 0
    while (position := _skip_blank(text, position)) < len(text):
        char = text[position]
        if char == "{" and paths and inside is None:
            inside, position = [], position + 1
        elif char == "}" and inside is not None:
            entries.append(Block(paths, inside, position))
            paths, inside, position = [], None, position + 1
        elif (
            inside is None
            and (paths or char in _STARTS_PATH)
            and (path := _LOG_PATH.match(text, position))
        ):
            opened = opened if paths else position
            paths.append(path[0])
            position = path.end()
        elif found := _DIRECTIVE.match(text, position):
            directive = Directive(found[1], read_value(found[2] or True), *found.span())
            if directive.name in _SCRIPTS:
                if not (end := _END_OF_SCRIPT.search(text, found.end())):
                    raise fault(position, f"{directive.name} has no endscript")
                script = [line.strip() for line in split_lines(text[found.end() : end.start()])]
                directive = Directive(directive.name, script[1:], position, end.end())
            (entries if inside is None else inside).append(directive)
            position = directive.end
        else:
            raise fault(position, f"unexpected {char!r}")
    if paths:
        raise fault(opened, f"this block has no {'{' if inside is None else '}'}")
    return entries


def _skip_blank(text: str, position: int) -> int:
    found = _BLANK.match(text, position)
    return found.end() if found else position


def read_value(value: Any, name: str = "") -> Value:
    """A value as `parse` reports it, so that the user's and the file's can be compared."""
    if isinstance(value, bool | None):
        return bool(value)
    if name in _SCRIPTS:
        return [line.strip() for line in _script_lines(value)]
    text = " ".join(str(value).split())
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else text or False


def same_value(one: Any, other: Any) -> bool:
    """`rotate 0` is not an absent directive, nor `rotate 1` one without an argument."""
    return type(one) is type(other) and bool(one == other)


def edited(text: str, file: str, key: str, value: Any, setting: Any) -> str:
    """The text after `logrotate.set`."""
    entries = parse(text, file)
    entry = next((each for each in reversed(entries) if each.is_for(key)), None)
    name, wanted = check_change(key, value, setting, isinstance(entry, Block))
    if setting is None:
        directives = [each for each in entries if isinstance(each, Directive)]
        return _with_global(text, directives, name, wanted)
    if isinstance(entry, Block):
        return _with_setting(text, entry, name, wanted)
    if wanted is False:
        return text
    return f"{terminated(text)}{key} {{\n{_INDENT}{_written(name, wanted, _INDENT)}\n}}\n"


def check_change(key: str, value: Any, setting: Any, is_block: bool) -> tuple[str, Any]:
    """Check the arguments of `logrotate.set`. Return the directive, and its value or False."""
    if setting is None and is_block:
        raise ArgumentError(f"'{key}' is a block: name a directive in it, and its 'setting'")
    if setting is not None and not one_line(key, "the log's path", "{}").startswith(_STARTS_PATH):
        raise ArgumentError(f"'{key}' cannot take a setting: it is not the path of a log")
    name, wanted = (key, value) if setting is None else (str(value), setting)
    if not re.fullmatch(r"[A-Za-z]\w*", name):
        raise ArgumentError(f"'{name}' is not a directive. A log's path needs a 'setting'")
    if read_value(wanted, name) is False:
        return name, False
    if name in _SCRIPTS:
        if wanted is True or any(map(_END_OF_SCRIPT.match, _script_lines(wanted))):
            raise ArgumentError(f"The value of {name} must be a script's lines, without endscript")
    elif isinstance(wanted, list | dict):
        raise ArgumentError(f"The value of {name} must be text, a number or a boolean")
    else:
        one_line(str(wanted).strip(), name)
    return name, wanted


def _with_global(text: str, directives: list[Directive], name: str, value: Any) -> str:
    if value is False or any(each.name == name for each in directives):
        return _rewritten(text, directives, name, value)
    # A global applies only to the blocks after it, and a later one can cancel it.
    rivals = [each for each in directives if _cancels(each.name, name)]
    position = terminated(text).index("\n", rivals[-1].end) + 1 if rivals else 0
    text = terminated(text) if rivals else text
    return f"{text[:position]}{_written(name, value, '')}\n{text[position:]}"


def _with_setting(text: str, block: Block, name: str, value: Any) -> str:
    if value is False or any(each.name == name for each in block.directives):
        return _rewritten(text, block.directives, name, value)
    indent = _indent_at(text, block.directives[0].start) if block.directives else _INDENT
    head = text[: block.end].rstrip(" \t")
    closing = text[len(head) :] if head.endswith("\n") else text[block.end :]
    return f"{terminated(head)}{indent}{_written(name, value, indent)}\n{closing}"


def _rewritten(text: str, directives: list[Directive], name: str, value: Any) -> str:
    """Change the last directive of this name, which is the one that counts, or remove them all."""
    own = [each for each in directives if each.name == name]
    if value is not False:
        last = own[-1]
        if same_value(last.value, read_value(value, name)):
            return text
        new = _written(name, value, _indent_at(text, last.start))
        return text[: last.start] + new + text[last.end :]
    for each in reversed(own):
        head, tail = text[: each.start].rstrip(" \t"), text[each.end :]
        had_own_line = head == terminated(head)
        text = head + (re.sub(r"\A[ \t\r]*\n", "", tail) if had_own_line else tail)
    return text


def _written(name: str, value: Any, indent: str) -> str:
    if name not in _SCRIPTS:
        return name if value is True else f"{name} {str(value).strip()}"
    script = "".join(f"{indent}{_INDENT}{line}\n" for line in _script_lines(value))
    return f"{name}\n{script}{indent}endscript"


def _script_lines(value: Any) -> list[str]:
    return ("\n".join(map(str, value)) if isinstance(value, list) else str(value)).splitlines()


def _indent_at(text: str, position: int) -> str:
    return indentation(text[text.rfind("\n", 0, position) + 1 : position])


def _cancels(one: str, other: str) -> bool:
    """Whether these are rivals, as `daily` and `weekly` are, or `compress` and `nocompress`."""
    stems = {re.sub(r"^(not(?=if)|no)", "", name) for name in (one, other)}
    return len(stems) == 1 or stems <= set(_INTERVALS)
