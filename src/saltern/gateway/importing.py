"""Taking over the keys and syndics of a Salt master. Its files are only read."""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from saltern.config import MasterConfig
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.errors import LinkError
from saltern.link.keys import fingerprint, read_der, read_pem
from saltern.link.rsa import load_public, public_der
from saltern.master.fleet.keys import SECTIONS
from saltern.store.keys import KeyRecord, KeyStore


class Import(Struct):
    keys: list[KeyRecord] = []  # as Salt has them
    syndics: list[str] = []
    unchanged: int = 0
    warnings: list[str] = []


def plan(config: MasterConfig, store: KeyStore) -> Import:
    """What is new in Salt since the last import. A decision that was made here stands."""
    found, imported = Import(), store.imports()
    salts = list(_salt_keys(config.pki_dir, found.warnings))
    owners: dict[bytes, str] = {}
    for theirs in salts:
        ours = store.by_key(theirs.key)
        owner = owners.setdefault(theirs.key, ours.id if ours else theirs.id)
        rivals = [r for r in store.by_id(theirs.id) if r.standing != "denied" and r != ours]
        if owner != theirs.id:
            found.warnings.append(
                f"{theirs.id} has the same key as {owner}, and is left out: a key has one id."
            )
        elif imported.get(_name(theirs)) == theirs.standing:
            found.unchanged += 1
            if theirs.standing == "accepted" and (not ours or ours.standing != "accepted"):
                found.warnings.append(f"{theirs.id} was revoked here, but Salt still accepts it.")
        elif rivals:
            found.warnings.append(f"{theirs.id} has another key here, which is kept.")
        else:
            found.keys.append(theirs)
    in_salt = set(map(_name, salts))
    found.warnings += [
        f"{ours.id} is gone from Salt, but still accepted here; salt-key -d removes it."
        for ours in store.all()
        if ours.standing == "accepted" and _name(ours) in imported.keys() - in_salt
    ]
    accepted = {record.id for record in salts if record.standing == "accepted"}
    found.syndics = [
        name
        for name in _names_in(os.path.join(config.cachedir, "syndics"))
        if name in accepted and f"syndic {name}" not in imported
    ]
    return found


def carry_out(found: Import, store: KeyStore) -> None:
    """All of it or none."""
    for theirs in found.keys:
        ours = store.by_key(theirs.key)
        store.save(replace(ours, standing=theirs.standing) if ours else theirs)
        store.note_import(_name(theirs), theirs.standing)
    for name in found.syndics:
        for record in store.by_id(name):
            if record.standing == "accepted" and record.rsa_key:
                store.save(replace(record, syndic_grant=record.syndic_grant or "*"))
        store.note_import(f"syndic {name}", "*")
    store.db.commit()


def _name(record: KeyRecord) -> str:
    return f"key {record.id} {fingerprint(record.key)}"


def _salt_keys(pki_dir: str, warnings: list[str]) -> Iterator[KeyRecord]:
    """Denied keys are left out, as they come back by themselves. Rejection wins, as in Salt."""
    seen: set[str] = set()
    for standing in ("rejected", "accepted", "pending"):
        folder = os.path.join(pki_dir, SECTIONS[standing])
        for name in _names_in(folder):
            path = os.path.join(folder, name)
            if name in seen or read_pem(path):  # or one of Saltern's own, preseeded
                continue
            seen.add(name)
            if not is_valid_id(name):
                warnings.append(f"{name!r} is left out: an id may hold {ID_RULE}.")
                continue
            try:
                yield KeyRecord(public_der(load_public(read_der(path))), name, standing)
            except LinkError as error:
                warnings.append(f"{name} is left out: {error}.")


def _names_in(folder: str) -> list[str]:
    names = os.listdir(folder) if os.path.isdir(folder) else []
    return sorted(name for name in names if not name.startswith("."))
