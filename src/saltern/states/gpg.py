"""Public keys in a GnuPG keychain."""

from datetime import date
from typing import Any

from saltern.errors import ArgumentError, CommandError, StateError
from saltern.modules.file.sources import fetch_source
from saltern.modules.gpg.keys import trust_words
from saltern.modules.gpg.listing import Key, find_key
from saltern.modules.gpg.program import Keychain
from saltern.ops import Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.types import Names, Texts
from saltern.states._calls import given
from saltern.states._readiness import once_ready


class Origins(ArgumentGroup, frozen=True, kw_only=True):
    text: str | None = None
    source: Texts = ()
    keyserver: str | None = None
    skip_keyserver: bool = False


@state("gpg.present")
def present(
    ctx: ReadContext,
    name: str,
    keys: Names = (),
    *,
    keychain: Keychain,
    origins: Origins,
    trust: str | None = None,
    subkey_maxage: int = 100,
) -> Plan:
    """Keep the key `name`, or the `keys`, each given by its fingerprint or ID.

    A key comes from `text`, or from the first `source` that has it, or else from the `keyserver`.
    No other key is imported with it. It is fetched again once it has expired, or a subkey has in
    the last `subkey_maxage` days. `trust` is as for `gpg.trust_key`.

    Example:
        3FAD9F1E3FAD9F1E:
          gpg.present:
            - source: salt://keys/vendor.asc
            - keyring: /etc/app/vendor.gpg
    """
    if origins.skip_keyserver and not (origins.text or origins.source):
        raise ArgumentError("When skipping keyservers, you must provide at least one source")
    wanted_trust, where = trust and trust_words(trust), keychain.given()

    def plan() -> Plan:
        held, steps = ctx.call("gpg.list_keys", **where), []
        for key in keys or [name]:
            found = find_key(held, key)
            if not found or found.get("expired") or _has_lapsed_subkey(found, subkey_maxage):
                steps += _fetch(ctx, key, found, origins, where)
            if trust and wanted_trust != (found or {}).get("ownerTrust", "Unknown"):
                call = Call.of("gpg.trust_key", keyid=key, trust_level=trust, **where)
                words = f"trust level for {key} to {trust}"
                steps.append(_step(call, "set", words, {key: {"trust": trust}}))
        return Plan(steps, f"GPG Public Key {', '.join(keys or [name])} already in keychain")

    return once_ready(plan, f"Would have added {', '.join(keys or [name])} to GPG keychain")


def _has_lapsed_subkey(key: Key, days: int) -> bool:
    ends = (
        date.fromisoformat(sub["expires"]) for sub in key.get("subkeys", ()) if sub.get("expired")
    )
    return bool(days) and any((date.today() - end).days <= days for end in ends)


def _ends(key: Key) -> dict[str, str]:
    """The last day of a key, and of each of its subkeys."""
    return {each["keyid"]: each.get("expires", "never") for each in [key, *key.get("subkeys", ())]}


def _outlasts(new: Key, old: Key | None) -> bool:
    return not old or any(end > _ends(old).get(part, "") for part, end in _ends(new).items())


def _news(new: Key | None, old: Key | None) -> dict[str, Any]:
    """The changes that importing `new` makes. A key server's answer is not known beforehand."""
    if not old:
        return {"added": True}
    before, after = _ends(old), _ends(new or old)
    del after[old["keyid"]]
    added = [part for part in after if part not in before]
    extended = [part for part in after if part in before and after[part] > before[part]]
    subkeys = given(added=added or None, extended=extended or None)
    return {"refresh": True, **given(subkeys=subkeys or None)}


def _fetch(
    ctx: ReadContext, key: str, old: Key | None, origins: Origins, where: dict[str, Any]
) -> list[Step]:
    call, faults, expected = None, [], None
    for source in [None] if origins.text else origins.source:
        try:
            data = fetch_source(ctx, source, skip_verify=True).read() if source else origins.text
        except CommandError as error:
            faults.append(str(error))
            continue
        offered = find_key(ctx.call("gpg.read_key", text=data), key) if data else None
        if offered and not offered.get("expired") and _outlasts(offered, old):
            call = Call.of("gpg.import_key", select=offered["fingerprint"], **where)
            call = call.with_secrets(ctx.contents, text=data)
            expected = offered
            break
    if not call and not (origins.text or origins.skip_keyserver):
        call = Call.of("gpg.receive_keys", keys=key, **given(keyserver=origins.keyserver), **where)
    if not call:
        if old and not old.get("expired"):
            return []
        raise StateError("\n".join([f"No source has the unexpired key {key}", *faults]))
    verb = "updated" if old else "added"
    predicted = Change(f"Would have {verb} {key} in GPG keychain", {key: _news(expected, old)})
    done = Change(f"{verb.title()} {key} in GPG keychain", predicted.changes)
    return [Step(op=call, predicted=predicted, done=_fetched(key, old, where, done))]


@reporter
def _fetched(
    ctx: ReadContext, answer: Any, key: str, old: Key | None, where: dict[str, Any], done: Change
) -> Change:
    new = find_key(ctx.call("gpg.list_keys", **where), key)
    is_news = new is not None and _outlasts(new, old)
    if not new or new.get("expired"):
        cause = "is expired" if new else "could not be fetched"
        raise StateError(
            f"The key {key} {cause}: {_message(answer)}", done.changes if is_news else {}
        )
    if not is_news:
        return Change(f"Found nothing newer for the expired subkeys of {key}")
    return Change(done.comment, {key: _news(new, old)})


@state("gpg.absent")
def absent(
    ctx: ReadContext,
    name: str,
    keys: Names = (),
    *,
    keychain: Keychain,
    keyring_absent_if_empty: bool = False,
) -> Plan:
    """Keep public keys deleted and, with `keyring_absent_if_empty`, a `keyring` that has no more.

    Example:
        3FAD9F1E3FAD9F1E: gpg.absent
    """
    where, names = keychain.given(), keys or [name]

    def plan() -> Plan:
        held = ctx.call("gpg.list_keys", **where)
        found = {match["fingerprint"]: key for key in names if (match := find_key(held, key))}
        steps = [
            _step(
                Call.of("gpg.delete_key", keyid=key, **where),
                "deleted",
                f"{key} from GPG keychain",
                {"deleted": [key]},
            )
            for key in found.values()
        ]
        path = keychain.keyring
        if path and keyring_absent_if_empty and len(found) == len(held) and ctx.host.is_file(path):
            words, changes = f"empty keyring file {path}", {"removed": path}
            predicted, done = (
                Change(f"Would have removed {words}", changes),
                Change(f"Removed {words}", changes),
            )
            steps.append(Step(op=Call.of("file.remove", path), predicted=predicted, done=done))
        return Plan(steps, f"{', '.join(names)} not found in GPG keychain")

    return once_ready(plan, f"Would have deleted {', '.join(names)} from GPG keychain, if there")


def _step(call: Call, verb: str, words: str, changes: dict[str, Any]) -> Step:
    done = _done_if_res(Change(f"{verb.title()} {words}", changes))
    return Step(op=call, predicted=Change(f"Would have {verb} {words}", changes), done=done)


@reporter
def _done_if_res(ctx: ReadContext, answer: dict[str, Any], done: Change) -> Change:
    return done if answer["res"] else Change(_message(answer), result=False)


def _message(answer: dict[str, Any]) -> str:
    said = answer["message"]
    return said if isinstance(said, str) else "\n".join(said)
