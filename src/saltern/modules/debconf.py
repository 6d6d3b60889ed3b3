"""The answers that Debian packages read while they are configured."""

import re
from typing import Any

from msgspec import Struct

from saltern.errors import ArgumentError, CommandError
from saltern.host.process import which
from saltern.modules.file.sources import fetch_source
from saltern.modules.file.sourcetext import Templating, source_text
from saltern.modules.pkg.files import read_config
from saltern.modules.pkg.tools import run_unattended
from saltern.registry import Context, ReadContext, execution

HIDDEN = "(password hidden)"
_DATABASE = "/var/cache/debconf"
_TYPES = (
    "string",
    "password",
    "boolean",
    "select",
    "multiselect",
    "note",
    "text",
    "error",
    "title",
)


class Answer(Struct, frozen=True):
    owner: str
    question: str
    type: str
    value: str


def make_answer(owner: str, question: str, type: str, value: object) -> Answer:
    if type not in (*_TYPES, "seen"):
        raise ArgumentError(f"The type of {question} must be one of {', '.join(_TYPES)}")
    if type in ("boolean", "seen"):
        value = "false" if str(value or "no").lower() in ("false", "no", "off", "0") else "true"
    elif isinstance(value, list):
        value = ", ".join(map(str, value))
    text = "" if value is None else str(value).strip()
    if not all(re.fullmatch(r"[^\s#]\S*", word) for word in (owner, question)):
        raise ArgumentError(f"{owner!r} and {question!r} must each be one word")
    # A backslash at the end would join the next answer to this one.
    if re.search(r"[\n\r\0]|\\$", text):
        raise ArgumentError(f"The value of {question} must be one line, not ending in a backslash")
    return Answer(owner, question, type, text)


def parse_answers(text: str) -> list[Answer]:
    """Read the format of debconf-set-selections."""
    answers = []
    for line in map(str.strip, re.sub(r"[ \t]*\\\n[ \t]*", " ", text).split("\n")):
        if line and not line.startswith("#"):
            words = line.split(None, 3)
            if len(words) < 3:
                raise ArgumentError(f"A selection for {words[0]} lacks its question or type")
            answers.append(make_answer(words[0], words[1], words[2], "".join(words[3:])))
    return answers


def read_answers() -> list[Answer]:
    """From the database's files: debconf-get-selections is seldom installed."""
    if not which("debconf-set-selections"):
        raise CommandError("debconf is not installed")
    types = {record["Name"]: record.get("Type", "") for record in _records("templates.dat")}
    answers = []
    for record in [*_records("config.dat"), *_records("passwords.dat")]:
        question, kind = record["Name"], types.get(record.get("Template", ""), "")
        seen = "true" if "seen" in record.get("Flags", "") else "false"
        for owner in record.get("Owners", "unknown").split(", "):
            answers.append(Answer(owner, question, kind, record.get("Value", "").strip()))
            answers.append(Answer(owner, question, "seen", seen))
    return answers


def write_answers(answers: list[Answer]) -> None:
    """Through standard input, as an answer may be a password."""
    lines = (f"{a.owner} {a.question} {a.type} {a.value}\n" for a in answers)
    run_unattended(["debconf-set-selections"], stdin="".join(lines))


def load_answers(
    ctx: ReadContext, source: Any, engine: Any, templating: Templating
) -> list[Answer]:
    found = fetch_source(ctx, source, skip_verify=True)
    return parse_answers(source_text(ctx, found, engine, templating.variables()))


def _records(name: str) -> list[dict[str, str]]:
    try:
        blocks = read_config(f"{_DATABASE}/{name}").split("\n\n")
    except PermissionError:  # only root sees passwords
        return []
    field = re.compile(r"(?m)^(Name|Template|Type|Value|Owners|Flags): ?(.*)")
    return [record for block in blocks if "Name" in (record := dict(field.findall(block)))]


@execution("debconf.get_selections", effect="reads")
def get_selections(ctx: Context, fetchempty: bool = True) -> dict[str, list[list[str]]]:
    """List each package's answers as [question, type, value]. Passwords are hidden.

    Example: salt '*' debconf.get_selections fetchempty=False
    """
    found: dict[str, list[list[str]]] = {}
    for answer in read_answers():
        if answer.type != "seen" and (fetchempty or answer.value):
            value = HIDDEN if answer.type == "password" and answer.value else answer.value
            found.setdefault(answer.owner, []).append([answer.question, answer.type, value])
    return found


@execution("debconf.show", effect="reads")
def show(ctx: Context, name: str) -> list[list[str]] | None:
    """List one package's answers; None if it has none.

    Example: salt '*' debconf.show tzdata
    """
    return get_selections(ctx).get(name)


@execution("debconf.set", effect="writes")
def set_(ctx: Context, package: str, question: str, type: str, value: Any, *extra: Any) -> bool:
    """Answer one question. Further words are joined to the value.

    Example: salt '*' debconf.set tzdata tzdata/Areas select Europe
    """
    value = " ".join(map(str, (value, *extra))) if extra else value
    write_answers([make_answer(package, question, type, value)])
    return True


@execution("debconf.set_file", "debconf.set_template", effect="writes")
def set_file(
    ctx: Context,
    path: Any,
    template: str | None = None,
    *,
    templating: Templating,
    saltenv: str | None = None,
) -> bool:
    """Set the answers in a file, which has the format of debconf-set-selections.

    Example: salt '*' debconf.set_file salt://postfix/answers template=jinja
    """
    if saltenv and str(path).startswith("salt://"):
        path = f"{path}?saltenv={saltenv}"
    write_answers(load_answers(ctx, path, template, templating))
    return True
