"""Reaching the schedules: through the running minion or, with none, in its files."""

from typing import Any

import msgspec

from saltern.config import MinionConfig
from saltern.errors import ArgumentError, CommandError, LinkError
from saltern.messages.codec import pack, unpack
from saltern.messages.schedule import EditSchedules, Listing, ListSchedules, PillarSchedules
from saltern.registry import Context
from saltern.schedule import definitions
from saltern.schedule.spec import SHARED_KEYS, Schedule, parse_schedule, parse_schedules

_STORED_AS = {"job_args": "args", "job_kwargs": "kwargs"}


class Schedules:
    """With `offline`, only the files are used, even if a minion is running."""

    def __init__(self, ctx: Context, offline: bool = False) -> None:
        if not isinstance(ctx.config, MinionConfig):
            raise CommandError("A master's schedules are set in its config, under 'schedule'")
        self._ctx = ctx
        listing = None if offline else _ask_minion(ctx)
        self.is_live = listing is not None
        self.listing = listing or definitions.read_listing(ctx.config, afresh=True)
        if not self.is_live:
            definitions.add_pillar(
                self.listing, PillarSchedules() if offline else own_pillar(ctx), ctx.grains
            )
        self.section = definitions.effective(self.listing)
        self.entries = {k: entry for k, entry in self.section.items() if k not in SHARED_KEYS}

    def shown(self, name: str) -> Any:
        """An entry with Salt's default filled in, and without its bookkeeping."""
        if not isinstance(entry := self.entries[name], dict):
            return entry
        given = {k: v for k, v in entry.items() if v is not None and not str(k).startswith("_")}
        return {"enabled": True} | given

    def parsed(self, name: str) -> Schedule:
        parsed, problems = parse_schedules(self.section, self.listing.whens)
        if found := [schedule for schedule in parsed if schedule.name == name]:
            return found[0]
        raise ArgumentError(problems.get(name, f"Job {name} does not exist."))

    def build(self, name: str, settings: dict[str, Any]) -> dict[str, Any]:
        """Check a schedule, and return it as Salt stores it."""
        if not name or name in SHARED_KEYS:
            raise ArgumentError(f"'{name}' cannot be the name of a schedule")
        if not isinstance(settings.get("job_args") or [], list):
            raise ArgumentError(f"Schedule '{name}': job_args must be a list")
        parse_schedule(name, settings, self.listing.whens)
        given = {_STORED_AS.get(k, k): v for k, v in settings.items() if v is not None}
        entry = {"name": name, "enabled": True, "jid_include": True, "maxrunning": 1} | given
        plain: dict[str, Any] = unpack(pack(entry))  # as it will read back
        return plain

    def is_set(self, name: str, entry: dict[str, Any], persist: bool) -> bool:
        is_kept = not persist or name not in self.listing.unsaved
        return name in self.entries and self.shown(name) == entry and is_kept

    def is_enabled(self, name: str) -> bool:
        return is_enabled(self.entries[name])

    def defined_in(self, name: str) -> str:
        """The place that defines a schedule and cannot be edited from here; "" if none does."""
        if name in self.listing.config:
            return "the minion's config"
        return "pillar" if name in self.listing.pillar else ""

    def write(self, entries: dict[str, Any], persist: bool) -> None:
        if self.is_live:
            self._ctx.node.ask(EditSchedules(entries, persist))
        elif not persist:
            raise CommandError("persist=False needs a running salt-minion to hold the change")
        elif fixed := [n for n, entry in entries.items() if entry is None and self.defined_in(n)]:
            raise CommandError(
                f"Job {fixed[0]} is set in {self.defined_in(fixed[0])}: remove it there"
            )
        else:
            path = definitions.saved_path(self._ctx.config)
            with self._ctx.applier.hold(path):
                definitions.edit(self.listing, entries, True, path)

    def amend(self, name: str, changes: dict[str, Any], persist: bool) -> None:
        self.write({name: definitions.amended(self.listing, name, changes)}, persist)

    def remove(self, name: str, persist: bool) -> str:
        """Return a warning to append, if the schedule will be back."""
        self.write({name: None}, persist)
        place = self.defined_in(name)
        return f" It is set in {place}, and will be back when the minion restarts." if place else ""


def is_enabled(entry: Any) -> bool:
    return not isinstance(entry, dict) or str(entry.get("enabled")).lower() not in ("false", "0")


def own_pillar(ctx: Context) -> PillarSchedules:
    return PillarSchedules(ctx.pillar.get("schedule"), ctx.pillar.get("whens"))


def _ask_minion(ctx: Context) -> Listing | None:
    try:
        return msgspec.convert(ctx.node.ask(ListSchedules()), Listing)
    except LinkError:
        return None
