"""user.present."""

import os
from typing import Any

from msgspec import Struct, structs

from saltern.errors import CommandError, StateError
from saltern.host.accounts import find_gid
from saltern.host.files import make_folders
from saltern.host.inputs import one_line
from saltern.modules import shadow
from saltern.modules.user.asking import info
from saltern.modules.user.changing import Creation, add
from saltern.modules.user.records import find_group, require_user
from saltern.modules.user.tools import Gecos, account_name, run_on, switches, valued
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Discovery
from saltern.states.user.wishes import (
    AGEING_COLUMNS,
    REDACTED,
    Ageing,
    Identity,
    Membership,
    OtherSystems,
    Password,
)


@state("user.present", unsupported=("local",))
def present(
    ctx: Context,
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
    if creation.usergroup and not identity.gid and find_group(name):
        identity = structs.replace(identity, gid=name)
    paths = {key: one_line(v, key, ":") for key, v in (("home", home), ("shell", shell)) if v}
    parts = (identity, membership, password, ageing, gecos, creation)
    account = Account(ctx, account_name(name), *parts, paths, persist_home)
    missing = ",".join(membership.missing())
    if not (user := info(ctx, name)):
        pending = f" (pending groups: {missing})" if missing else ""
        return Plan([Discovery(Change(f"User {name} set to be added{pending}"), account.create)])
    drift = account.drift(user)
    if not drift and not missing:
        return Plan(comment=f"User {name} is present and up to date")
    shown = _redact(drift) | ({"groups (pending creation)": missing} if missing else {})
    lines = "".join(f"{key}: {value}\n" for key, value in shown.items())
    predicted = Change(f"The following user attributes are set to be changed:\n{lines}")
    return Plan([Discovery(predicted, lambda: account.update(user, drift))])


class Account(Struct, frozen=True):
    """An account as it should be."""

    ctx: Context
    name: str
    identity: Identity
    membership: Membership
    password: Password
    ageing: Ageing
    gecos: Gecos
    creation: Creation
    paths: dict[str, str]  # "home" and "shell", if they are given
    persist_home: bool

    def drift(self, user: dict[str, Any]) -> dict[str, Any]:
        drift = self.identity.drift(user)
        primary = find_gid(str(drift.get("gid", user["gid"])))
        drift |= self.membership.drift(user, primary)
        texts = self.paths | self.gecos.given()
        drift |= {key: value for key, value in texts.items() if user[key] != value}
        home = self.paths.get("home", user["home"])
        if self.creation.createhome and not os.path.exists(home):
            drift["homeDoesNotExist"] = home
        return drift | self._shadow_drift()

    def create(self) -> Change:
        self._require_groups()
        add(
            self.ctx,
            self.name,
            self.identity.uid,
            None if self.identity.gid is None else str(self.identity.gid),
            self.membership.wanted(),
            **self.paths,
            creation=self.creation,
            gecos=self.gecos,
        )
        changes = info(self.ctx, self.name) | ({} if self.creation.createhome else {"home": ""})
        drift = self._shadow_drift() | self.ageing.given()
        try:
            self._change_shadow(drift)
        except CommandError as error:
            raise StateError(f"User {self.name} created, but {error}", changes) from None
        if "passwd" in drift or "empty_password" in drift:
            changes["password"] = REDACTED if "passwd" in drift else ""
        return Change(f"New user {self.name} created", changes | self.ageing.given())

    def update(self, user: dict[str, Any], drift: dict[str, Any]) -> Change:
        self._require_groups()
        before = self._snapshot()
        try:
            self._change_passwd(user, drift)
            self._change_shadow(drift)
        except CommandError as error:
            raise StateError(str(error), self._changes_since(before)) from None
        changes = self._changes_since(before)
        if home := drift.get("homeDoesNotExist"):
            self._make_home(home)
            changes["home"] = home
        # The tools succeed without effect on what a directory service supplies.
        if left := self.drift(info(self.ctx, self.name)):
            raise StateError(f"These values could not be changed: {_redact(left)}", changes)
        return Change(f"Updated user {self.name}", changes)

    def _require_groups(self) -> None:
        if missing := self.membership.missing():
            raise StateError(f"The following group(s) are not present: {','.join(missing)}")

    def _shadow_drift(self) -> dict[str, Any]:
        entry = shadow.info(self.ctx, self.name)
        return self.password.drift(self.ctx, entry["passwd"]) | self.ageing.drift(entry)

    def _change_passwd(self, user: dict[str, Any], drift: dict[str, Any]) -> None:
        values = {
            "-u": drift.get("uid"),
            "-g": account_name(drift["gid"]) if "gid" in drift else None,
            "-G": ",".join(drift["groups"]) if "groups" in drift else None,
            "-d": drift.get("home"),
            "-s": drift.get("shell"),
            "-c": self.gecos.over(user) if drift.keys() & self.gecos.given() else None,
        }
        flags = {
            "-a": not self.membership.remove_groups and "groups" in drift,
            "-m": self.persist_home and "home" in drift,
            "-o": not self.creation.unique and "uid" in drift,
        }
        if options := valued(values):
            run_on("usermod", self.name, [*options, *switches(flags)])

    def _change_shadow(self, drift: dict[str, Any]) -> None:
        lock = drift.get("password_lock")
        if "passwd" in drift:  # locked in the same write, so that it never works in between
            shadow.set_password(self.ctx, self.name, ("!" if lock else "") + drift["passwd"])
        elif "empty_password" in drift:
            shadow.set_password(self.ctx, self.name, "!" if lock else "")
        elif lock:
            shadow.lock_password(self.ctx, self.name)
        if lock is False:
            shadow.unlock_password(self.ctx, self.name)
        days = {column: drift[key] for key, column in AGEING_COLUMNS.items() if key in drift}
        if "passwd" in drift and "date" in (given := self.ageing.given()):
            days["lstchg"] = given["date"]  # the new password has moved it to today
        if days:
            shadow.set_ageing(self.name, days)

    def _make_home(self, home: str) -> None:
        user = require_user(self.name)
        make_folders(os.path.dirname(os.path.normpath(home)), mode=0o755)
        make_folders(home, mode=0o755, uid=user.pw_uid, gid=user.pw_gid)

    def _snapshot(self) -> dict[str, Any]:
        return info(self.ctx, self.name) | shadow.info(self.ctx, self.name)

    def _changes_since(self, before: dict[str, Any]) -> dict[str, Any]:
        return _redact({key: new for key, new in self._snapshot().items() if new != before[key]})


def _redact(values: dict[str, Any]) -> dict[str, Any]:
    return {key: REDACTED if key == "passwd" else value for key, value in values.items()}
