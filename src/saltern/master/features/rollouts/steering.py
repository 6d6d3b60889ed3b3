"""What an operator's commands do to a rollout. Each refuses before it changes anything."""

from saltern.errors import ArgumentError, CommandError
from saltern.master.features.rollouts.machine import Fleet, change_state, hosts_in
from saltern.messages.rollouts import Rollout, SteerRollout


def shown_state(rollout: Rollout) -> str:
    """A rollout shows how it ended only once all its jobs have."""
    if rollout.step is None or rollout.state in ("running", "paused"):
        return rollout.state
    return "undoing" if rollout.is_undoing else "finishing"


def steer(rollout: Rollout, command: SteerRollout, fleet: Fleet) -> None:
    by = f"by {command.user}" if command.user else "by an operator"
    match command.action, shown_state(rollout):
        case "pause", "running":
            change_state(rollout, "paused", f"Paused {by}.", fleet)
        case "resume", "paused":
            change_state(rollout, "running", "", fleet)
        case "resume", "halted":
            _try_again(rollout)
            change_state(rollout, "running", "", fleet)
        case "abort" | "undo", "running" | "paused":
            wants_undo = rollout.settings.undo if command.undo is None else command.undo
            rollout.is_undoing = wants_undo or command.action == "undo"
            change_state(rollout, "aborted", f"Aborted {by}.", fleet)
        case "undo", "halted" | "aborted" | "done" | "undone":
            _undo(rollout)
            if rollout.state == "done":
                change_state(rollout, "undone", f"Undone {by}.", fleet)
        case "release", "halted" | "aborted" | "done" | "undone" | "refused":
            _release(rollout, command.hosts)
        case action, state:
            hint = "; abort it first" if action == "release" and state == rollout.state else ""
            raise CommandError(f"Cannot {action} the rollout {rollout.id}: it is {state}{hint}")


def _try_again(rollout: Rollout) -> None:
    """Apply the same revision again to the hosts that failed, from the first wave that has one."""
    if hosts_in(rollout, "undone", "undo_failed") or rollout.to_release:
        raise CommandError(
            f"Cannot resume the rollout {rollout.id}: it was undone or released. Start a new one"
        )
    for name in hosts_in(rollout, "failed", "applying", "applied"):
        rollout.hosts[name].state, rollout.hosts[name].cause = "waiting", ""
    waiting = set(hosts_in(rollout, "waiting"))
    rollout.wave = next(n for n, wave in enumerate(rollout.waves) if waiting.intersection(wave))
    rollout.step = "enter"


def _undo(rollout: Rollout) -> None:
    if not any(host.to_undo for host in rollout.hosts.values()):
        raise CommandError(f"The rollout {rollout.id} has left no change to undo")
    for name in hosts_in(rollout, "undo_failed"):
        rollout.hosts[name].state = "failed"
    rollout.step, rollout.is_undoing = "hold", True


def _release(rollout: Rollout, hosts: list[str] | None) -> None:
    if strangers := [name for name in hosts or () if name not in rollout.hosts]:
        raise ArgumentError(f"'{strangers[0]:.100}' is not a host of the rollout {rollout.id}")
    rollout.step, rollout.to_release = "release", sorted(set(hosts or rollout.hosts))
