"""The state of a directive of logrotate."""

from typing import Any

from saltern.modules.logrotate.functions import MAIN_FILE
from saltern.modules.logrotate.text import check_change, read_value, same_value
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath
from saltern.states.file.showing import Showing


@state("logrotate.set")
def set_(
    ctx: ReadContext,
    name: str,
    key: str,
    value: Any,
    showing: Showing,
    setting: Any = None,
    conf_file: AbsolutePath = MAIN_FILE,
) -> Plan:
    """Keep a directive of logrotate set. No other line of its files changes.

    key, value: a global directive and its argument.
    key, value, setting: the path of a log, a directive in its block, and that one's argument.

    True is a directive without an argument, False removes one, and a script is a list of lines.

    Example:
        keep-wtmp:
          logrotate.set:
            - key: /var/log/wtmp
            - value: rotate
            - setting: 12
    """
    place = {"key": key, "conf_file": conf_file}
    if setting is None:
        subject, new, secret = f"command '{key}'", read_value(value, key), {"value": value}
    else:
        place["value"] = value
        subject = f"block '{key}' command '{value}'"
        new, secret = read_value(setting, str(value)), {"setting": setting}
    old = ctx.call("logrotate.get", **place)
    check_change(key, value, setting, is_block=setting is None and isinstance(old, dict))
    shown, heading = new if showing.shows_diff else "(hidden)", subject[0].upper() + subject[1:]
    if same_value(old, new):
        return Plan(comment=f"{heading} already has value: {shown}")
    changes = {"old": old, "new": new}
    step = Step(
        op=Call.of("logrotate.set", **place).with_secrets(ctx.contents, **secret),
        expect=Call.of("logrotate.get", **place).answering(old),
        predicted=showing.report(Change(f"{heading} will be set to value: {shown}", changes)),
        done=showing.report(Change(f"Set {subject} value: {shown}", changes)),
    )
    return Plan([step])
