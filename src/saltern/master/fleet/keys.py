"""What an operator can do with keys. A running master picks the changes up from the store."""

from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from msgspec.structs import replace

from saltern.errors import ArgumentError
from saltern.store.keys import SECTIONS, KeyRecord, KeyStore, Standing

_OUTCOMES: dict[str, Standing] = {"accept": "accepted", "reject": "rejected"}


def matching(store: KeyStore, patterns: str) -> list[KeyRecord]:
    words = set(patterns.split(","))
    globs = [word for word in words if any(sign in word for sign in "*?[")]
    return [r for r in store.all() if r.id in words or any(fnmatchcase(r.id, g) for g in globs)]


def listed(records: Iterable[KeyRecord], always: Iterable[Standing] = ()) -> dict[str, list[str]]:
    """Ids by section. If `always` names standings, those sections appear, and no others."""
    sections: dict[str, list[str]] = {SECTIONS[standing]: [] for standing in always}
    is_fixed = bool(sections)
    for record in records:
        section = SECTIONS[record.standing]
        if section in sections or not is_fixed:
            sections.setdefault(section, []).append(record.id)
    return {section: sorted(set(ids)) for section, ids in sections.items()}


def described(
    records: Iterable[KeyRecord], describe: Callable[[bytes], str]
) -> dict[str, dict[str, str]]:
    sections: dict[str, dict[str, str]] = {}
    for record in records:
        section = sections.setdefault(SECTIONS[record.standing], {})
        texts = [section.get(record.id), *map(describe, record.keys)]
        section[record.id] = " ".join(filter(None, texts))
    return sections


def candidates(
    store: KeyStore,
    verb: str,
    patterns: str,
    also: Iterable[Standing] = (),
    is_wanted: Callable[[KeyRecord], bool] = lambda record: True,
) -> list[KeyRecord]:
    """The keys that "accept", "reject" or "delete" would change."""
    records = list(filter(is_wanted, matching(store, patterns)))
    if verb == "delete":
        return records
    standings = {"pending", *also} - {_OUTCOMES[verb]}
    chosen: dict[str, KeyRecord] = {}
    for record in (record for record in records if record.standing in standings):
        if verb == "accept" and record.id in chosen:
            raise ArgumentError(
                f"Several keys claim the id {record.id}. Delete them, and let the real one knock."
            )
        # Rejecting another host's denied key must not replace the key that the id really has.
        if verb == "accept" or record.standing != "denied":
            chosen[record.id] = record
    return list(chosen.values())


def is_done_already(store: KeyStore, verb: str, patterns: str) -> bool:
    """Whether a matching key already has the wanted standing, so that a repeat is no error."""
    return any(record.standing == _OUTCOMES.get(verb) for record in matching(store, patterns))


def apply(store: KeyStore, verb: str, records: Iterable[KeyRecord]) -> None:
    """Act on exactly these keys, and not on any that have been offered since they were listed."""
    for record in records:
        if verb == "delete":
            store.delete(record)
        else:
            store.save(replace(record, standing=_OUTCOMES[verb]))
    store.db.commit()


def set_labels(
    store: KeyStore, patterns: str, changes: dict[str, str]
) -> dict[str, dict[str, str]]:
    """Return each matching minion's labels. An empty value removes one."""
    labelled = {}
    for record in _registered(store, patterns):
        labels = {key: value for key, value in (record.labels | changes).items() if value}
        store.save(replace(record, labels=labels))
        labelled[record.id] = labels
    store.db.commit()
    return labelled


def grant_syndic(store: KeyStore, patterns: str, grant: str | None) -> dict[str, str]:
    records = _registered(store, patterns)
    for record in records:
        store.save(replace(record, syndic_grant=grant))
    store.db.commit()
    outcome = f"may be a syndic for {grant}" if grant else "has no grant to be a syndic"
    return {record.id: outcome for record in records}


def _registered(store: KeyStore, patterns: str) -> list[KeyRecord]:
    records = [r for r in matching(store, patterns) if r.standing in ("accepted", "pending")]
    if not records:
        raise ArgumentError(
            f"The key glob '{patterns}' does not match any accepted or pending key."
        )
    return records
