"""debconf.set and debconf.set_file."""

from typing import Any

from msgspec.structs import asdict

from saltern.errors import ArgumentError
from saltern.host.logins import find_logins, hide_logins
from saltern.modules.debconf import HIDDEN, Answer, load_answers, make_answer, read_answers
from saltern.modules.file.sourcetext import Templating
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.overrides import is_overridden
from saltern.registry.types import Table
from saltern.states._calls import private_call, same_answer


@state("debconf.set")
def set_(ctx: ReadContext, name: str, data: Table) -> Plan:
    """Answer the questions of the package `name`, before or after it is installed.

    Example:
        postfix:
          debconf.set:
            - data:
                postfix/mailname: {type: string, value: mx.example.com}
    """
    if not all(isinstance(a, dict) and {"type", "value"} <= a.keys() for a in data.values()):
        raise ArgumentError("'data' must give each question a 'type' and a 'value'")
    wanted = [make_answer(name, str(q), a["type"], a["value"]) for q, a in data.items()]
    missing = _missing(ctx, wanted)
    return _plan(ctx, wanted, [(_set_call(ctx, answer), [answer]) for answer in missing])


@state("debconf.set_file")
def set_file(ctx: ReadContext, name: str, source: Any, *, templating: Templating) -> Plan:
    """Set the answers in a file, which has the format of debconf-set-selections.

    Example:
        postfix-answers:
          debconf.set_file:
            - source: salt://postfix/answers
    """
    wanted = load_answers(ctx, source, templating.template, templating)
    function, keywords = "debconf.set_file", {"path": source}
    if templating.template:
        function = "debconf.set_template"
        keywords |= asdict(templating)
    missing = _missing(ctx, wanted)
    call = private_call(ctx, function, keywords, secret=["context", "defaults"])
    return _plan(ctx, wanted, [(call, missing)] if missing else [])


def _missing(ctx: ReadContext, wanted: list[Answer]) -> list[Answer]:
    if is_overridden(ctx, "debconf.show"):
        shown = {owner: ctx.call("debconf.show", owner) for owner in {a.owner for a in wanted}}
        present = {Answer(owner, *row) for owner, rows in shown.items() for row in rows or ()}
    else:  # the built-in function hides passwords, which must be compared too
        present = set(read_answers())
    last = {(answer.question, answer.type): answer for answer in wanted}.values()
    return [answer for answer in last if answer not in present]


def _set_call(ctx: ReadContext, answer: Answer) -> Call:
    question = (answer.owner, answer.question, answer.type)
    if answer.type == "password" or find_logins(answer.value):
        return Call.of("debconf.set", *question).with_secrets(ctx.contents, value=answer.value)
    return Call.of("debconf.set", *question, answer.value)


def _plan(ctx: ReadContext, wanted: list[Answer], work: list[tuple[Call, list[Answer]]]) -> Plan:
    """`work` pairs each call with the answers that it changes."""
    changing = {answer.question for _, answers in work for answer in answers}
    kept = [answer.question for answer in wanted if answer.question not in changing]
    comment = f"Unchanged answers: {' '.join(kept)} " if kept else ""
    steps: list[Step] = []
    for call, answers in work:
        shown = {
            a.question: HIDDEN if a.type == "password" else hide_logins(a.value) for a in answers
        }
        step = Step(
            op=call,
            expect=None if steps else same_answer(ctx, Call.of("debconf.show", answers[0].owner)),
            predicted=Change(comment, {key: f"New value: {value}" for key, value in shown.items()}),
            done=Change(comment, shown),
        )
        steps.append(step)
    return Plan(steps, "" if steps else "All specified answers are already set")
