"""Looking at what a state plans, and at what the journal could take back."""

from msgspec import msgpack

from saltern.ops.journal import read_journal
from saltern.registry import Plan


def stored_plan(site, function, name, /, **arguments):
    """Return a state's plan as it would be stored, having checked that it can be read again."""
    ctx = site.context()
    plan = ctx.function(function, "states").call(ctx, (), {"name": str(name), **arguments})
    assert any(step.op for step in plan.steps), plan
    stored = msgpack.encode(plan)
    assert msgpack.decode(stored, type=Plan) == plan
    return stored


def undo_everything(site):
    """Apply the inverse of each operation in the journal, the last first."""
    ctx = site.context()
    entries = [entry for path in ctx.applier.journal.files() for entry in read_journal(path)[1]]
    for entry in reversed(entries):
        for data in entry.contents.values():
            ctx.contents.add(data)
        for op in entry.undo:
            op.apply(ctx.applier, None)
