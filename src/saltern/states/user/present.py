"""user.present."""

from typing import Any

from msgspec import Struct, convert, structs

from saltern.errors import StateError
from saltern.host import paths
from saltern.host.inputs import one_line
from saltern.host.providers import is_freebsd
from saltern.modules.user.changing import Creation
from saltern.modules.user.records import GECOS_FIELDS
from saltern.modules.user.tools import Gecos, account_name
from saltern.ops import Access, Call, Digest, MakeFolder, Parents
from saltern.registry import Change, Plan, ReadContext, Step, blocked, reporter, state
from saltern.states._calls import given
from saltern.states.user.arguments import (
    NEVER_SET,
    REDACTED,
    Ageing,
    Identity,
    Membership,
    OtherSystems,
    Password,
    find_gid,
)


@state("user.present", unsupported=("local",))
def present(
    ctx: ReadContext,
    name: str,
    *,
    identity: Identity,
    membership: Membership,
    password: Password,
    ageing: Ageing,
    gecos: Gecos,
    creation: Creation,
    other_systems: OtherSystems,
    home: str | None = None,
    shell: str | None = None,
    persist_home: bool = False,
) -> Plan:
    """Keep an account, with whatever is given of its numbers, groups, home, shell and password.

    `groups` must exist, and `optional_groups` count where they do; the user leaves all others
    unless `remove_groups` is off. `password` is a hash, or clear text with `hash_password`; with
    `enforce_password` off it is only the first password. An existing account's numbers change
    only with `allow_uid_change` and `allow_gid_change`. `persist_home` moves the old home.

    Example:
        deploy:
          user.present:
            - shell: /bin/bash
            - groups: [www-data]
    """
    for check in (password.check, gecos.given, ageing.given):
        check()  # before anything changes, and in a dry run too
    if creation.usergroup and identity.gid is None and ctx.call("group.info", name):
        identity = structs.replace(identity, gid=name)
    account = WantedAccount(
        name=account_name(name),
        identity=identity,
        membership=membership,
        password=password,
        ageing=ageing,
        gecos=gecos,
        creation=creation,
        paths={key: one_line(v, key, ":") for key, v in given(home=home, shell=shell).items()},
        persist_home=persist_home,
        loginclass=other_systems.loginclass if is_freebsd(ctx.grains) else None,
    )
    missing = ",".join(membership.missing(ctx))
    user = ctx.call("user.info", name)
    if not user:
        pending = f" (pending groups: {missing})" if missing else ""
        drift, predicted = {}, Change(f"User {name} set to be added{pending}")
    elif (drift := account.drift(ctx, user)) or missing:
        shown = _redact(drift) | ({"groups (pending creation)": missing} if missing else {})
        lines = "".join(f"{key}: {value}\n" for key, value in shown.items())
        predicted = Change(f"The following user attributes are set to be changed:\n{lines}")
    else:
        return Plan(comment=f"User {name} is present and up to date")
    if missing:
        return Plan([blocked(predicted, f"The following group(s) are not present: {missing}")])
    if user:
        return Plan(account.update_steps(ctx, user, drift, predicted))
    return Plan(account.creation_steps(ctx, user, predicted))


class WantedAccount(Struct, frozen=True, kw_only=True):
    name: str
    identity: Identity
    membership: Membership
    password: Password
    ageing: Ageing
    gecos: Gecos
    creation: Creation
    paths: dict[str, str]  # "home" and "shell", if they are given
    persist_home: bool
    loginclass: str | None

    def drift(self, ctx: ReadContext, user: dict[str, Any]) -> dict[str, Any]:
        drift = self.identity.drift(ctx, user)
        drift |= self.membership.drift(ctx, user, find_gid(ctx, drift.get("gid", user["gid"])))
        texts = self.paths | self.gecos.given()
        drift |= {key: value for key, value in texts.items() if user.get(key) != value}
        home = self.paths.get("home", user.get("home", ""))
        if self.creation.createhome and paths.isabs(home) and not ctx.host.exists(home):
            drift["homeDoesNotExist"] = home
        if self.loginclass and ctx.call("user.get_loginclass", self.name) != self.loginclass:
            drift["loginclass"] = self.loginclass
        entry = ctx.call("shadow.info", self.name)
        return drift | self.password.drift(ctx, entry.get("passwd", "")) | self.ageing.drift(entry)

    def creation_steps(self, ctx: ReadContext, no_user: Any, predicted: Change) -> list[Step]:
        options = self.creation.given() | self.paths | self.gecos.given()
        groups = self.membership.wanted(ctx) or None
        options |= given(uid=self.identity.uid, gid=self.identity.gid, groups=groups)
        options |= given(loginclass=self.loginclass)
        adding = Step(
            op=Call.of("user.add", self.name, **options),
            expect=Call.of("user.info", self.name).answering(no_user),
        )
        drift = self.password.drift(ctx, NEVER_SET[0]) | self.ageing.given()
        changes: dict[str, Any] = {} if self.creation.createhome else {"home": ""}
        failed = _partly_created(self.name, changes)
        steps = [Step(op=call, failed=failed) for call in self._shadow_calls(ctx, drift)]
        if "passwd" in drift or "empty_password" in drift:
            changes = changes | {"password": REDACTED if "passwd" in drift else ""}
        done = _created(self.name, changes | self.ageing.given())
        return [adding, *steps, Step(predicted=predicted, done=done)]

    def update_steps(
        self, ctx: ReadContext, user: dict[str, Any], drift: dict[str, Any], predicted: Change
    ) -> list[Step]:
        entry = ctx.call("shadow.info", self.name)
        before = ctx.contents.seal(user | entry)
        failed = _partly_updated(self.name, before)
        user_calls = self._user_calls(drift)
        reader, answer = ("user.info", user) if user_calls else ("shadow.info", entry)
        seen = Call.of(reader, self.name).answering(answer)
        steps = [
            Step(op=call, expect=None if number else seen, failed=failed)
            for number, call in enumerate([*user_calls, *self._shadow_calls(ctx, drift)])
        ]
        is_moved = self.persist_home and "home" in drift and ctx.host.exists(user["home"])
        if (home := drift.get("homeDoesNotExist")) and not is_moved:
            owner = user | drift
            access = Access(user=owner["uid"], group=find_gid(ctx, owner["gid"]), mode=0o755)
            parents = Parents(create=True, access=Access(mode=0o755))
            making = MakeFolder(paths.normpath(home), access, parents)
            found, made = ctx.host.inspect(making.path), Change(changes={"home": home})
            steps.append(Step(op=making, expect=found, done=made, failed=failed))
        done = _updated(before, ctx.contents.seal(structs.asdict(self)))
        return [*steps, Step(predicted=predicted, done=done)]

    def _user_calls(self, drift: dict[str, Any]) -> list[Call]:
        """The home goes first, as a new number changes the owner of the files that are in it."""
        options = {
            "home": {"persist": True} if self.persist_home else {},
            "uid": {} if self.creation.unique else {"non_unique": True},
        }
        calls = [
            Call.of(f"user.ch{key}", self.name, drift[key], **options.get(key, {}))
            for key in ("home", "uid", "gid", "shell", "loginclass", *GECOS_FIELDS)
            if key in drift
        ]
        if "groups" in drift:
            append = not self.membership.remove_groups
            calls.append(Call.of("user.chgroups", self.name, drift["groups"], append))
        return calls

    def _shadow_calls(self, ctx: ReadContext, drift: dict[str, Any]) -> list[Call]:
        calls, lock = [], drift.get("password_lock")
        if "passwd" in drift or (lock and "empty_password" in drift):
            # Locked in the same write, so that it never works in between.
            hashed = ("!" if lock else "") + drift.get("passwd", "")
            setting = Call.of("shadow.set_password", self.name)
            calls.append(setting.with_secrets(ctx.contents, password=hashed))
        elif "empty_password" in drift:
            calls.append(Call.of("shadow.del_password", self.name))
        elif lock:
            calls.append(Call.of("shadow.lock_password", self.name))
        if lock is False:
            calls.append(Call.of("shadow.unlock_password", self.name))
        # A new password moves the date to today.
        moves_date = bool(drift.keys() & {"passwd", "empty_password"})
        return calls + [
            Call.of(f"shadow.set_{key}", self.name, day)
            for key, day in self.ageing.given().items()
            if key in drift or (key == "date" and moves_date)
        ]


@reporter
def _created(ctx: ReadContext, _: None, name: str, changes: dict[str, Any]) -> Change:
    return Change(f"New user {name} created", ctx.call("user.info", name) | changes)


@reporter
def _partly_created(ctx: ReadContext, cause: str, name: str, changes: dict[str, Any]) -> Change:
    return Change(f"User {name} created, but {cause}", ctx.call("user.info", name) | changes)


@reporter
def _updated(ctx: ReadContext, _: None, before: Digest, wanted: Digest) -> Change:
    account = convert(ctx.contents.unseal(wanted), WantedAccount)
    changes = _changes_since(ctx, account.name, before)
    # The tools succeed without effect on what a directory service supplies.
    if left := account.drift(ctx, ctx.call("user.info", account.name)):
        raise StateError(f"These values could not be changed: {_redact(left)}", changes)
    return Change(f"Updated user {account.name}", changes)


@reporter
def _partly_updated(ctx: ReadContext, cause: str, name: str, before: Digest) -> Change:
    return Change(cause, _changes_since(ctx, name, before))


def _changes_since(ctx: ReadContext, name: str, before: Digest) -> dict[str, Any]:
    old = ctx.contents.unseal(before)
    now = ctx.call("user.info", name) | ctx.call("shadow.info", name)
    return _redact({key: new for key, new in now.items() if new != old.get(key)})


def _redact(values: dict[str, Any]) -> dict[str, Any]:
    return {key: REDACTED if key == "passwd" else value for key, value in values.items()}
