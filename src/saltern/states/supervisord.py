"""Programs under supervisord. A `name` that ends in `:` is a whole group."""

import re
from typing import Any

from saltern.errors import StateError
from saltern.host.readiness import NotReadyError
from saltern.modules.supervisord import Supervisor
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.states._readiness import once_ready

_UP = ("RUNNING", "STARTING")
_DOWN = ("STOPPED", "EXITED", "FATAL")


@state("supervisord.running")
def running(
    ctx: ReadContext,
    name: str,
    restart: bool = False,
    update: bool = False,
    *,
    supervisor: Supervisor,
) -> Plan:
    """Keep a program running, and restart it when a watched state changes.

    One that is new in supervisord's files is added. `update` also takes on its changed settings,
    which restarts it. `restart` restarts it on every run.

    Example:
        worker:
          supervisord.running:
            - update: True
            - watch:
              - file: /etc/supervisor/conf.d/worker.conf
    """
    name = name.removesuffix("*") if name.endswith(":*") else name

    def plan() -> Plan:
        states = _states(ctx, name, supervisor)
        news = _news(ctx, name, supervisor) if update or not states else None
        if not states and not news:
            raise NotReadyError(f"supervisord's files name no program {name}")
        if news:
            step = _step("update", name, supervisor, "updated" if states else "added")
            # With `autostart=false` it stays stopped. Otherwise this waits for its start.
            return Plan([step, _step("start", name, supervisor, "")])
        if restart:
            return Plan([_step("restart", name, supervisor, "restarted")])
        if all(each in _UP for each in states):
            return Plan(comment=f"Service {name} is already running")
        return Plan([_step("start", name, supervisor, "started")], needs_mod_watch=len(states) > 1)

    return once_ready(plan, f"Service {name} will be started")


@state("supervisord.dead")
def dead(ctx: ReadContext, name: str, *, supervisor: Supervisor) -> Plan:
    """Keep a program stopped, if supervisord has it.

    Example:
        worker: supervisord.dead
    """
    name = name.removesuffix("*") if name.endswith(":*") else name

    def plan() -> Plan:
        if all(each in _DOWN for each in _states(ctx, name, supervisor)):
            return Plan(comment=f"Service {name} is not running")
        return Plan([_step("stop", name, supervisor, "stopped")])

    return once_ready(plan, f"Service {name} will be stopped")


@state("supervisord.mod_watch")
def mod_watch(
    ctx: ReadContext,
    name: str,
    restart: bool = True,
    update: bool = False,
    sfun: str = "running",
    *,
    supervisor: Supervisor,
) -> Plan:
    """Restart a running program, since a watched state has changed.

    Example:
        worker:
          supervisord.running:
            - watch: [file: /etc/worker.ini]
    """
    if sfun == "dead":
        return dead(ctx, name, supervisor=supervisor)
    return running(ctx, name, restart, update, supervisor=supervisor)


def _states(ctx: ReadContext, name: str, supervisor: Supervisor) -> list[str]:
    found = ctx.call("supervisord.status", **supervisor.given())
    group = name.removesuffix(":") + ":"
    is_whole = ":" not in name.removesuffix(":")
    return [
        facts["state"]
        for each, facts in found.items()
        if each == name.removesuffix(":") or (is_whole and each.startswith(group))
    ]


def _news(ctx: ReadContext, name: str, supervisor: Supervisor) -> bool:
    said = ctx.call("supervisord.reread", **supervisor.given())
    if "ERROR" in said:
        raise StateError(said)
    return bool(re.search(rf"(?m)^{re.escape(name.partition(':')[0])}: (available|changed)", said))


def _step(verb: str, name: str, supervisor: Supervisor, word: str) -> Step:
    """No `expect`: a program's state changes by itself, and each command is safe in any state."""
    group, _, member = name.partition(":")
    # supervisorctl takes `group:` for a lone program too, but not `group` for several.
    target = group if verb == "update" else f"{group}:{member}"
    changes = {name: f"Service {word}"} if word else {}
    return Step(
        op=Call.of(f"supervisord.{verb}", name=target, **supervisor.given()),
        predicted=Change(word and f"Service {name} will be {word}", changes),
        done=_done(Change(word and f"Service {name} was {word}", changes)),
    )


@reporter
def _done(ctx: ReadContext, said: Any, done: Change) -> Change:
    faults = [line for line in str(said).splitlines() if "ERROR" in line]
    if faults := [line for line in faults if not re.search("already started|not running", line)]:
        return Change("\n".join(faults), result=False)
    return done
