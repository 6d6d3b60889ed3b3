"""What the states that enable and disable parts of Apache have in common."""

from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter
from saltern.states._calls import ask

_TITLES = {"mod": "module", "site": "site", "conf": "conf"}


def plan_switch(ctx: ReadContext, kind: str, name: str, enable: bool) -> Plan:
    verb, title = "enable" if enable else "disable", _TITLES[kind]
    question = Call.of(f"apache.check_{kind}_enabled", name)
    found = ask(ctx, question)
    if bool(found) == enable:
        return Plan(comment=f"{name} already {verb}d.")
    changes = {"old": None, "new": name} if enable else {"old": name, "new": None}
    failed = f"Failed to {verb} {name} Apache {title}"
    step = Step(
        op=Call.of(f"apache.a2{verb.removesuffix('able')}{kind}", name),
        expect=question.answering(found),
        predicted=Change(f"Apache {title} {name} is set to be {verb}d.", changes),
        done=_switched(f"{verb}d", Change("", changes), failed),
        failed=failed,
    )
    return Plan([step])


@reporter
def _switched(
    ctx: ReadContext, answer: dict[str, object], word: str, done: Change, failed: str
) -> Change:
    """The functions of saltext-apache tell of a failure only in `Status`."""
    status = answer["Status"]
    return done if word in str(status) else Change(f"{failed} ({status})", result=False)
