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
from saltern.store.keys import SECTIONS, KeyRecord, KeyStore


class Import(Struct):
    keys: list[KeyRecord] = []  # as Salt has them
    syndics: list[str] = []
    unchanged: int = 0
    warnings: list[str] = []


def plan(config: MasterConfig, store: KeyStore) -> Import:
    """Find what is new in Salt since the last import. Changes made in Saltern are kept."""
    found, imported = Import(), store.imports()
    salt_keys = list(_salt_keys(config.pki_dir, found.warnings))
    owners: dict[bytes, str] = {}
    for in_salt in salt_keys:
        here = store.by_key(in_salt.key)
        owner = owners.setdefault(in_salt.key, here.id if here else in_salt.id)
        other_keys = [r for r in store.by_id(in_salt.id) if r.standing != "denied" and r != here]
        if owner != in_salt.id:
            found.warnings.append(
                f"{in_salt.id} has the same key as {owner}, and is left out: a key has one id."
            )
        elif imported.get(_name(in_salt)) == in_salt.standing:
            found.unchanged += 1
            if in_salt.standing == "accepted" and (not here or here.standing != "accepted"):
                found.warnings.append(f"{in_salt.id} was revoked here, but Salt still accepts it.")
        elif other_keys:
            found.warnings.append(f"{in_salt.id} has another key here, which is kept.")
        else:
            found.keys.append(in_salt)
    salt_names = set(map(_name, salt_keys))
    found.warnings += [
        f"{here.id} is gone from Salt, but still accepted here; salt-key -d removes it."
        for here in store.all()
        if here.standing == "accepted" and _name(here) in imported.keys() - salt_names
    ]
    accepted = {record.id for record in salt_keys if record.standing == "accepted"}
    found.syndics = [
        name
        for name in _names_in(os.path.join(config.cachedir, "syndics"))
        if name in accepted and f"syndic {name}" not in imported
    ]
    return found


def apply_import(found: Import, store: KeyStore) -> None:
    """Make all the changes in one transaction."""
    for in_salt in found.keys:
        here = store.by_key(in_salt.key)
        store.save(replace(here, standing=in_salt.standing) if here else in_salt)
        store.note_import(_name(in_salt), in_salt.standing)
    for name in found.syndics:
        for record in store.by_id(name):
            if record.standing == "accepted" and record.rsa_key:
                store.save(replace(record, syndic_grant=record.syndic_grant or "*"))
        store.note_import(f"syndic {name}", "*")
    store.db.commit()


def _name(record: KeyRecord) -> str:
    return f"key {record.id} {fingerprint(record.key)}"


def _salt_keys(pki_dir: str, warnings: list[str]) -> Iterator[KeyRecord]:
    """Denied keys are left out, as minions offer them again. Rejection wins, as in Salt."""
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
