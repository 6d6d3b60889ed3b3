"""Salt's wheel functions: what `salt-key` does, for reactors, orchestrations and scripts."""

import contextlib
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from saltern.client.master import MasterDownError
from saltern.config.identity import ID_RULE, is_valid_id
from saltern.dialect.values import as_names
from saltern.errors import ArgumentError
from saltern.link.keys import KeyPair, fingerprint, own_key, to_pem
from saltern.master.fleet import keys
from saltern.messages.operator import ReloadKeys
from saltern.registry import Context, runner
from saltern.store.keys import SECTIONS, KeyRecord, KeyStore, Standing

Listing = dict[str, list[str]]

_STANDINGS: dict[str, Standing] = {
    "acc": "accepted",
    "pre": "pending",
    "un": "pending",
    "pend": "pending",
    "rej": "rejected",
    "den": "denied",
}


@runner("key.list_all", effect="reads", outputter="key")
def list_all(ctx: Context) -> Listing:
    """List the ids of all keys, by their standing.

    Example: salt-run key.list_all
    """
    return {"local": ["master.pub"]} | keys.listed(ctx.shared(_open).all(), SECTIONS)


@runner("key.list", effect="reads", outputter="key")
def list_(ctx: Context, match: str) -> Listing:
    """List the keys that are accepted, unaccepted, rejected or denied, or all.

    Example: salt-run key.list unaccepted
    """
    if match == "all":
        return list_all(ctx)
    if not (wanted := [each for start, each in _STANDINGS.items() if match.startswith(start)]):
        raise ArgumentError("key.list takes accepted, unaccepted, rejected, denied or all")
    return keys.listed(ctx.shared(_open).all(), wanted)


@runner("key.glob_match", "key.name_match", effect="reads", outputter="key")
def glob_match(ctx: Context, match: Any) -> Listing:
    """List the keys whose ids fit a glob, or one of a list of globs.

    Example: salt-run key.glob_match 'web*'
    """
    return keys.listed(keys.matching(ctx.shared(_open), _globs(match)))


@runner("key.accept", "key.accept_dict", effect="writes", outputter="key")
def accept(
    ctx: Context,
    match: Any,
    include_rejected: bool = False,
    include_denied: bool = False,
    finger: Any = None,
) -> Listing:
    """Accept pending keys, and list those that changed. `match` is globs, or a listing.

    finger: only the keys with one of these fingerprints. `key.reject` and `key.delete` take it too.

    Example: salt-run key.accept web7
    """
    return _change(ctx, "accept", match, finger, rejected=include_rejected, denied=include_denied)


@runner("key.reject", "key.reject_dict", effect="writes", outputter="key")
def reject(
    ctx: Context,
    match: Any,
    include_accepted: bool = False,
    include_denied: bool = False,
    finger: Any = None,
) -> Listing:
    """Reject pending keys, and list those that changed. `match` is globs, or a listing.

    Example: salt-run key.reject 'guest*'
    """
    return _change(ctx, "reject", match, finger, accepted=include_accepted, denied=include_denied)


@runner("key.delete", "key.delete_dict", effect="writes", outputter="key")
def delete(ctx: Context, match: Any, finger: Any = None) -> Listing:
    """Delete keys, which cuts their minions off, and list them. `match` is globs, or a listing.

    Example: salt-run key.delete web7
    """
    return _change(ctx, "delete", match, finger)


@runner("key.finger", effect="reads", outputter="key")
def finger(ctx: Context, match: Any, hash_type: str = "sha256") -> dict[str, dict[str, str]]:
    """Give the fingerprints of the matching keys.

    Example: salt-run key.finger web7
    """
    _check_hash(hash_type)
    return keys.described(keys.matching(ctx.shared(_open), _globs(match)), fingerprint)


@runner("key.print", "key.key_str", effect="reads", outputter="key")
def print_(ctx: Context, match: Any) -> dict[str, dict[str, str]]:
    """Give the matching public keys.

    Example: salt-run key.print web7
    """
    return keys.described(keys.matching(ctx.shared(_open), _globs(match)), to_pem)


@runner("key.finger_master", effect="reads", outputter="key")
def finger_master(ctx: Context, hash_type: str = "sha256") -> dict[str, dict[str, str]]:
    """Give the master's fingerprint, which is what a minion's `master_finger` takes.

    Example: salt-run key.finger_master
    """
    _check_hash(hash_type)
    return {"local": {"master.pub": fingerprint(own_key(ctx.config.pki_dir, "master").public)}}


@runner("key.master_key_str", effect="reads", outputter="key")
def master_key_str(ctx: Context) -> dict[str, dict[str, str]]:
    """Give the master's public key.

    Example: salt-run key.master_key_str
    """
    return {"local": {"master.pub": to_pem(own_key(ctx.config.pki_dir, "master").public)}}


@runner("key.gen", effect="reads")
def gen(ctx: Context, id__: str | None = None, keysize: Any = None) -> dict[str, str]:
    """Make a key pair, and keep neither half. Keys are X25519, so `keysize` has no effect.

    Example: salt-run key.gen
    """
    return _as_pem(ctx, KeyPair.generate())


@runner("key.gen_accept", effect="writes")
def gen_accept(ctx: Context, id__: str, keysize: Any = None, force: bool = False) -> dict[str, str]:
    """Make a key pair and accept it, to put `priv` on a new minion as `minion.pem`.

    It gives nothing if the id has a key, unless `force` replaces that. `priv` is not stored.

    Example: salt-run key.gen_accept web7
    """
    minion = id__  # Salt's keyword is `id_`, and the binder drops one underscore
    if not is_valid_id(minion):
        raise ArgumentError(f"An id may hold {ID_RULE}")
    store, pair = ctx.shared(_open), KeyPair.generate()
    if store.by_id(minion) and not force:
        return {}
    store.save(KeyRecord(pair.public, minion, "accepted"))
    store.db.commit()
    tell_master(ctx)
    return _as_pem(ctx, pair)


def _as_pem(ctx: Context, pair: KeyPair) -> dict[str, str]:
    private = to_pem(pair.secret, "PRIVATE KEY")
    ctx.secrets.add([private])
    return {"priv": private, "pub": to_pem(pair.public)}


def _change(ctx: Context, verb: str, match: Any, finger: Any, **include: bool) -> Listing:
    store = ctx.shared(_open)
    also: list[Standing] = [each for each in SECTIONS if include.get(each)]
    prints = None if finger is None else set(_names(finger))

    def has_print(record: KeyRecord) -> bool:
        return prints is None or not prints.isdisjoint(map(fingerprint, record.keys))

    records = keys.candidates(store, verb, _globs(match), also, has_print)
    if isinstance(match, dict):  # a listing names exact ids, each under the standing it means
        ids = {standing: set(_names(match.get(name))) for standing, name in SECTIONS.items()}
        records = [record for record in records if record.id in ids[record.standing]]
    keys.apply(store, verb, records)
    if records:
        tell_master(ctx)
    if verb == "delete":
        return keys.listed(records)
    standing: Standing = "accepted" if verb == "accept" else "rejected"
    return keys.listed(replace(record, standing=standing) for record in records)


def _globs(match: Any) -> str:
    groups: Iterable[Any] = match.values() if isinstance(match, dict) else [match]
    return ",".join(name for group in groups for name in _names(group))


def _names(value: Any) -> list[str]:
    return as_names(value)


def _check_hash(hash_type: str) -> None:
    if hash_type != "sha256":
        raise ArgumentError("Fingerprints are SHA-256, so 'hash_type' can only be sha256")


def tell_master(ctx: Context) -> None:
    with contextlib.suppress(MasterDownError):  # it reads the store when it starts
        ctx.node.ask(ReloadKeys())


def _open(ctx: Context) -> KeyStore:
    store = KeyStore.of(ctx.config)
    store.take_preseeded()
    return store
