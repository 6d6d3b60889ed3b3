"""Planning changes to the fstab."""

from typing import Any

from saltern.errors import StateError
from saltern.host.logins import find_logins
from saltern.modules.mount import entries
from saltern.modules.mount.entries import Entry
from saltern.ops import Call
from saltern.registry import Change, ReadContext, Step, reporter

_SECRET_OPTIONS = ("password", "password2", "pass", "secret")


def call_for(ctx: ReadContext, function: str, entry: Entry, **keywords: Any) -> Call:
    """Call a function that takes an entry's fields, with a share's login kept out of the plan."""
    fields = {"device": entry.device, "fstype": entry.fstype, "opts": list(entry.opts)}
    secrets = {}
    if find_logins(entry.device):
        secrets["device"] = fields.pop("device")
    if any(option.partition("=")[0] in _SECRET_OPTIONS for option in entry.opts):
        secrets["opts"] = fields.pop("opts")
    call = Call.of(function, entry.name, **fields, **keywords)
    return call.with_secrets(ctx.contents, **secrets)


class Fstab:
    """The entries that `mount.fstab` gives, and steps that expect it to give them still."""

    def __init__(self, ctx: ReadContext, config: str) -> None:
        self._ctx, self._config = ctx, config
        self._answer = ctx.call("mount.fstab", config)
        self.entries = [self._entry(key, fields) for key, fields in self._answer.items()]

    def set_step(self, entry: Entry, match_on: Any, predicted: Change, done: Change) -> Step:
        options = {"dump": int(entry.dump), "pass_num": int(entry.pass_num), "config": self._config}
        options |= {} if match_on == "auto" else {"match_on": match_on}
        return Step(
            op=call_for(self._ctx, "mount.set_fstab", entry, **options),
            expect=Call.of("mount.fstab", self._config).answering(self._answer),
            predicted=predicted,
            done=_written(done),
        )

    def remove_steps(self, unwanted: list[Entry], predicted: Change, done: Change) -> list[Step]:
        seen = Call.of("mount.fstab", self._config).answering(self._answer)
        steps: list[Step] = []
        for name, device in dict.fromkeys((each.name, each.device) for each in unwanted):
            if find_logins(device):
                call = Call.of("mount.rm_fstab", name, config=self._config)
                call = call.with_secrets(self._ctx.contents, device=device)
            else:
                call = Call.of("mount.rm_fstab", name, device, self._config)
            expect = None if steps else seen
            steps.append(Step(op=call, expect=expect, predicted=predicted, done=done))
        return steps

    def _entry(self, key: str, fields: dict[str, Any]) -> Entry:
        name = entries.unescape(key)
        # A mount point that recurs gets a "_" each time, but a folder's name may end so too.
        if key.endswith("_") and key[:-1] in self._answer and not self._ctx.host.exists(name):
            name = name.rstrip("_")
        opts = fields["opts"]
        return Entry(
            entries.unescape(fields["device"]),
            name,
            fields["fstype"],
            entries.split_options(opts) if isinstance(opts, str) else tuple(opts),
            str(fields.get("dump", 0)),
            str(fields.get("pass", 0)),
        )


@reporter
def _written(ctx: ReadContext, status: Any, done: Change) -> Change:
    if status not in ("new", "change", "present"):
        raise StateError(f"Failed to write the fstab: {status}")
    return Change("Entry already exists in the fstab.") if status == "present" else done
