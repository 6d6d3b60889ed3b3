"""The states of the keys that may log in as a user."""

from typing import Any

from saltern.dialect.values import as_list
from saltern.modules.ssh.authorized import AUTHORIZED_KEYS, keys_in_source
from saltern.modules.ssh.authorized_text import (
    AuthorizedKey,
    make_key,
    parse_keys,
    split_name,
    standing,
    with_keys,
    without_keys,
)
from saltern.modules.ssh.keys import KeyFile
from saltern.registry import ArgumentGroup, Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


class KeyArguments(ArgumentGroup, frozen=True, kw_only=True):
    enc: str = "ssh-rsa"
    comment: Any = ""
    source: Any = ""
    options: Any = None
    config: str = AUTHORIZED_KEYS
    fingerprint_hash_type: str | None = None  # keys are compared whole, so it changes nothing

    def key(self, name: str) -> AuthorizedKey:
        return make_key(*split_name(name, self.enc, self.comment, self.options))

    def from_source(self, ctx: Context) -> list[AuthorizedKey]:
        return keys_in_source(ctx, self.source, self.options) if self.source else []


@state("ssh_auth.present")
def present(ctx: Context, name: str, user: str, *, given: KeyArguments) -> Plan:
    """Let a key log in as `user`. `name` is the bare key or a whole line of authorized_keys.

    With `source`, the keys are those in that file. `config` is the file to keep them in; it may
    hold sshd's %h and %u.

    Example:
        ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBnh ada@laptop:
          ssh_auth.present:
            - user: deploy
            - options: [no-pty, 'from="10.0.0.0/8"']
    """
    keys = given.from_source(ctx) or [given.key(name)]
    name = name if given.source else keys[0].key
    file = KeyFile(user, given.config)
    text = file.read()
    needs = {each.key: need for each in keys if (need := standing(text, each)) != "exists"}
    if not needs:
        return Plan(comment=f"The authorized host key {name} is already present for user {user}")
    verb, change = ("updated", "Updated") if "update" in needs.values() else ("added", "New")
    prediction = f"Key {name} for user {user} is set to be {verb}"
    if given.source:
        prediction = "".join(f"Set to {need}: {key}\n" for key, need in needs.items())
    done = Change(f"The authorized host key {name} for user {user} was {verb}", {name: change})
    return Plan([Action(Change(prediction), done, lambda: file.write(with_keys(text, keys)))])


@state("ssh_auth.absent")
def absent(ctx: Context, name: str, user: str, *, given: KeyArguments) -> Plan:
    """Keep a key, or the keys in the file `source`, from logging in as `user`.

    Example:
        AAAAC3NzaC1lZDI1NTE5AAAAIBnh:
          ssh_auth.absent:
            - user: deploy
    """
    from saltern.modules.file.sources import MissingSourceError

    try:
        keys = [each.key for each in given.from_source(ctx)]
    except MissingSourceError as error:  # trees delete a leaver's key file and keep the state
        return Plan(comment="No keys to remove", warnings=[str(error)])
    if not given.source:
        name = split_name(name, given.enc, None, None)[0]
        keys = [name]
    file = KeyFile(user, given.config)
    text = file.read()
    held = [each.key for each in parse_keys(text) if each.key in keys]
    if not held:
        return Plan(comment="Key not present")
    prediction = f"Key {name} for user {user} is set for removal"
    if given.source:
        prediction = "".join(f"Set to remove: {key}\n" for key in held)
    done = Change("Key removed", {name: "Removed"})
    return Plan([Action(Change(prediction), done, lambda: file.write(without_keys(text, held)))])


@state("ssh_auth.manage")
def manage(ctx: Context, name: str, ssh_keys: Any, user: str, *, given: KeyArguments) -> Plan:
    """Let `ssh_keys` and those in `source` log in as `user`, and no others.

    Example:
        deploy-keys:
          ssh_auth.manage:
            - user: deploy
            - ssh_keys:
              - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBnh ada@laptop
    """
    listed = [*(given.key(str(each)) for each in as_list(ssh_keys)), *given.from_source(ctx)]
    wanted = {each.key: each for each in listed}
    file = KeyFile(user, given.config)
    text = file.read()
    surplus = [each.key for each in parse_keys(text) if each.key not in wanted]
    needs = {key: need for key in wanted if (need := standing(text, wanted[key])) != "exists"}
    if not surplus and not needs:
        return Plan(comment=f"The authorized keys of user {user} are already as listed")
    predictions = [f"{key} Key set for removal" for key in surplus]
    predictions += [f"Set to {need}: {key}" for key, need in needs.items()]
    changes = dict.fromkeys(surplus, "Key removed")
    changes |= {key: "New" if need == "add" else "Updated" for key, need in needs.items()}
    done = Change(f"The authorized keys of user {user} were updated", changes)
    new = with_keys(without_keys(text, surplus), wanted.values())
    return Plan([Action(Change("\n".join(predictions)), done, lambda: file.write(new))])
