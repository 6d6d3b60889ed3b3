"""debconf.set and debconf.set_file."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.debconf import (
    HIDDEN,
    Answer,
    load_answers,
    make_answer,
    read_answers,
    write_answers,
)
from saltern.modules.file.sourcetext import Templating
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("debconf.set")
def set_(ctx: Context, name: str, data: Any) -> Plan:
    """Answer the questions of the package `name`, before or after it is installed.

    Example:
        postfix:
          debconf.set:
            - data:
                postfix/mailname: {type: string, value: mx.example.com}
    """
    if not isinstance(data, dict) or not all(
        isinstance(answer, dict) and {"type", "value"} <= answer.keys() for answer in data.values()
    ):
        raise ArgumentError("'data' must give each question a 'type' and a 'value'")
    return _plan([make_answer(name, str(q), a["type"], a["value"]) for q, a in data.items()])


@state("debconf.set_file")
def set_file(
    ctx: Context, name: str, source: Any, template: str | None = None, *, templating: Templating
) -> Plan:
    """Set the answers in a file, which has the format of debconf-set-selections.

    Example:
        postfix-answers:
          debconf.set_file:
            - source: salt://postfix/answers
    """
    return _plan(load_answers(ctx, source, template, templating))


def _plan(wanted: list[Answer]) -> Plan:
    present = set(read_answers())
    last = {(answer.question, answer.type): answer for answer in wanted}.values()
    if not (missing := [answer for answer in last if answer not in present]):
        return Plan(comment="All specified answers are already set")
    shown = {a.question: HIDDEN if a.type == "password" else a.value for a in missing}
    kept = [answer.question for answer in wanted if answer.question not in shown]
    comment = f"Unchanged answers: {' '.join(kept)} " if kept else ""
    predicted = Change(comment, {key: f"New value: {value}" for key, value in shown.items()})
    return Plan([Action(predicted, Change(comment, shown), lambda: write_answers(wanted))])
