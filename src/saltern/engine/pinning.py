"""What a revision, or a host's pin, means for a state run."""

from saltern.config import MinionConfig
from saltern.errors import ArgumentError, CommandError
from saltern.registry import Context
from saltern.render.renderer import state_renderer

_WHY_HELD = {
    "before": "the master's tree may hold a change that has not reached this host, or was undone",
    "during": "its wave has not passed its checks",
    "undoing": "the change is being undone",
}


def choose_revision(ctx: Context, revision: str | None, is_nested: bool) -> None:
    """Take files and fresh pillar from a revision, or with none from the usual place."""
    if revision and (not isinstance(ctx.config, MinionConfig) or ctx.config.is_masterless):
        raise ArgumentError("'revision' is for a minion that has a master")
    if not is_nested:
        _use(ctx, revision or "")
    elif revision and revision != ctx.node.revision:
        raise ArgumentError("A call from inside a state run cannot choose another 'revision'")


def follow_pin(ctx: Context) -> None:
    """Take the tree from the revision that pillar has just come from: the pin may move."""
    if ctx.node.pin and not ctx.node.revision:
        _use(ctx, ctx.node.pin.revision)


def check_hold(ctx: Context, rollout: str | None, is_real: bool) -> None:
    """Refuse a real run on a host that a rollout holds, and a rollout's run on any other host."""
    pin = ctx.node.pin
    if rollout and not is_real:  # a dry run would pass for a healthy wave
        raise CommandError(
            "Nothing was run: `test` in its config, grains or pillar has this host in test mode"
        )
    if rollout:
        if not (pin and pin.rollout == rollout and pin.stage in ("during", "after")):
            raise CommandError(f"Nothing was run: it is not this host's turn in rollout {rollout}")
    elif is_real and pin and pin.is_held:
        raise CommandError(
            f"Nothing was run: the rollout {pin.rollout} holds this host, as "
            f"{_WHY_HELD[pin.stage]}. See `salt-run rollout.status {pin.rollout}`"
        )


def _use(ctx: Context, revision: str) -> None:
    if revision != ctx.node.revision:
        ctx.node.revision = revision
        vars(ctx).pop("files", None)
        ctx.forget(state_renderer)
