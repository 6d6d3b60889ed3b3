"""The states of the keys that may log in as a user."""

from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.ssh.authorized import AUTHORIZED_KEYS, keys_in_source
from saltern.modules.ssh.authorized_text import AuthorizedKey, make_key, split_name
from saltern.ops import Answer, Call
from saltern.registry import ArgumentGroup, Change, Plan, ReadContext, Step, state
from saltern.registry.types import Texts
from saltern.states._calls import done_if


class KeyArguments(ArgumentGroup, frozen=True, kw_only=True):
    user: str
    enc: str = "ssh-rsa"
    comment: Any = ""
    source: Any = ""
    options: Texts = ()
    config: str = AUTHORIZED_KEYS
    fingerprint_hash_type: str | None = None  # keys are compared whole, so it changes nothing

    def key(self, name: str) -> AuthorizedKey:
        return make_key(*split_name(name, self.enc, self.comment, self.options))

    def from_source(self, ctx: ReadContext) -> list[AuthorizedKey]:
        return keys_in_source(ctx, self.source, self.options) if self.source else []

    def held(self, ctx: ReadContext) -> tuple[list[str], Answer]:
        """The keys that may log in now, and the expectation that they stay the same."""
        if not self.user:  # ssh.auth_keys would answer for all users
            raise ArgumentError("'user' must name a user")
        keys = ctx.call("ssh.auth_keys", self.user, config=self.config)
        seen = Call.of("ssh.auth_keys", self.user, config=self.config).answering(keys)
        return list(keys or ()), seen

    def needs(self, ctx: ReadContext, keys: list[AuthorizedKey]) -> dict[AuthorizedKey, str]:
        """The keys that are not as they should be, each with "add" or "update"."""
        checks = {key: self.checking(key) for key in keys}
        answers = {key: ctx.call(c.function, *c.args, **c.kwargs) for key, c in checks.items()}
        return {key: need for key, need in answers.items() if need != "exists"}

    def checking(self, key: AuthorizedKey) -> Call:
        fields = (key.key, key.enc, key.comment, key.option_list())
        return Call.of("ssh.check_key", self.user, *fields, config=self.config)

    def set_step(
        self, key: AuthorizedKey, seen: Answer | None, prediction: str, done: Change
    ) -> Step:
        fields = {"enc": key.enc, "comment": key.comment, "options": key.option_list()}
        return Step(
            op=Call.of("ssh.set_auth_key", self.user, key.key, **fields, config=self.config),
            expect=seen,
            predicted=Change(prediction),
            done=done_if(["new", "replace", "no change"], done),
        )

    def remove_step(self, key: str, seen: Answer | None, prediction: str, done: Change) -> Step:
        return Step(
            op=Call.of("ssh.rm_auth_key", self.user, key, config=self.config),
            expect=seen,
            predicted=Change(prediction),
            done=done_if(["Key removed", "Key not present"], done),
        )


@state("ssh_auth.present")
def present(ctx: ReadContext, name: str, *, given: KeyArguments) -> Plan:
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
    name, user = name if given.source else keys[0].key, given.user
    if not (needs := given.needs(ctx, keys)):
        return Plan(comment=f"The authorized host key {name} is already present for user {user}")
    verb, change = ("updated", "Updated") if "update" in needs.values() else ("added", "New")
    prediction = f"Key {name} for user {user} is set to be {verb}"
    if given.source:
        prediction = "".join(f"Set to {need}: {key.key}\n" for key, need in needs.items())
    done = Change(f"The authorized host key {name} for user {user} was {verb}", {name: change})
    checks = {key: given.checking(key).answering(need) for key, need in needs.items()}
    return Plan([given.set_step(key, seen, prediction, done) for key, seen in checks.items()])


@state("ssh_auth.absent")
def absent(ctx: ReadContext, name: str, *, given: KeyArguments) -> Plan:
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
    held, seen = given.held(ctx)
    if not (surplus := [key for key in held if key in keys]):
        return Plan(comment="Key not present")
    prediction = f"Key {name} for user {given.user} is set for removal"
    if given.source:
        prediction = "".join(f"Set to remove: {key}\n" for key in surplus)
    done = Change("Key removed", {name: "Removed"})
    steps: list[Step] = []
    for key in surplus:
        steps.append(given.remove_step(key, None if steps else seen, prediction, done))
    return Plan(steps)


@state("ssh_auth.manage")
def manage(ctx: ReadContext, name: str, ssh_keys: Texts, *, given: KeyArguments) -> Plan:
    """Let `ssh_keys` and those in `source` log in as `user`, and no others.

    Example:
        deploy-keys:
          ssh_auth.manage:
            - user: deploy
            - ssh_keys:
              - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBnh ada@laptop
    """
    wanted = {each.key: each for each in [*map(given.key, ssh_keys), *given.from_source(ctx)]}
    held, seen = given.held(ctx)
    surplus = [key for key in held if key not in wanted]
    needs = given.needs(ctx, list(wanted.values()))
    lines = [f"{key} Key set for removal" for key in surplus]
    lines += [f"Set to {need}: {key.key}" for key, need in needs.items()]
    prediction = "\n".join(lines)
    comment = f"The authorized keys of user {given.user} were updated"
    steps: list[Step] = []
    for new, need in needs.items():  # first, so that a failure cannot leave the user with no key
        done = Change(comment, {new.key: "New" if need == "add" else "Updated"})
        steps.append(given.set_step(new, None if steps else seen, prediction, done))
    for old in surplus:
        done = Change(comment, {old: "Key removed"})
        steps.append(given.remove_step(old, None if steps else seen, prediction, done))
    return Plan(steps, f"The authorized keys of user {given.user} are already as listed")
