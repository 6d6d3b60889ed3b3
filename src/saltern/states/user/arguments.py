"""What user.present can ask for, and how an account differs from it."""

from collections.abc import Mapping
from typing import Any

from saltern.errors import StateError
from saltern.host.inputs import one_line
from saltern.host.providers import is_freebsd
from saltern.modules.shadow import day_number
from saltern.modules.user.tools import account_name
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.types import Account, Names

REDACTED = "XXX-REDACTED-XXX"
# A state's argument, and its key in `shadow.info`.
AGEING_COLUMNS = {
    "date": "lstchg",
    "mindays": "min",
    "maxdays": "max",
    "inactdays": "inact",
    "warndays": "warn",
    "expire": "expire",
}
_ALGORITHMS = {"1": "md5", "5": "sha256", "6": "sha512"}
NEVER_SET = ("!", "!!")  # on Debian, and on RHEL


def find_gid(ctx: ReadContext, group: str | int) -> int | None:
    """The number of a group, as the `group` module knows it. A number needs no group."""
    if isinstance(group, str) and (found := ctx.call("group.info", group)):
        return int(found["gid"])
    return int(group) if str(group).isdecimal() else None


class Identity(ArgumentGroup, frozen=True, kw_only=True):
    uid: int | None = None
    gid: Account = None
    allow_uid_change: bool = False
    allow_gid_change: bool = False

    def drift(self, ctx: ReadContext, user: Mapping[str, Any]) -> dict[str, Any]:
        drift: dict[str, Any] = {}
        if self.uid is not None and self.uid != user["uid"]:
            drift["uid"] = self.uid
        if self.gid is not None and find_gid(ctx, self.gid) != user["gid"]:
            drift["gid"] = self.gid
        allowed = {"uid": self.allow_uid_change, "gid": self.allow_gid_change}
        refusals = [
            f"Changing {key} ({user[key]} -> {new}) not permitted: files would keep the old one. "
            f"Set allow_{key}_change to do it anyway."
            for key, new in drift.items()
            if not allowed[key]
        ]
        if refusals:
            raise StateError("\n".join(refusals))
        return drift


class Membership(ArgumentGroup, frozen=True, kw_only=True):
    groups: Names | None = None
    optional_groups: Names = ()
    remove_groups: bool = True

    def missing(self, ctx: ReadContext) -> list[str]:
        names = map(account_name, self.groups or ())
        return [name for name in names if not ctx.call("group.info", name)]

    def wanted(self, ctx: ReadContext) -> list[str]:
        """The groups that are asked for and exist."""
        names = map(account_name, dict.fromkeys([*(self.groups or ()), *self.optional_groups]))
        return [name for name in names if ctx.call("group.info", name)]

    def drift(
        self, ctx: ReadContext, user: Mapping[str, Any], primary: int | None
    ) -> dict[str, Any]:
        """Groups are compared by number, since two names may share one."""
        names = self.wanted(ctx)
        if self.groups is None and not names:
            return {}
        wanted = {name: gid for name in names if (gid := find_gid(ctx, name)) != primary}
        held = {
            name: gid
            for name in user["groups"]
            if (gid := find_gid(ctx, name)) not in (primary, user["gid"])
        }
        if not self.remove_groups:
            wanted = held | wanted
        elif user["name"] in held:  # a user's namesake group is never worth a change
            wanted[user["name"]] = held[user["name"]]
        return {} if set(wanted.values()) == set(held.values()) else {"groups": sorted(wanted)}


class Password(ArgumentGroup, frozen=True, kw_only=True):
    password: Any = None  # not `str`: the binder's error would quote it
    hash_password: bool = False
    enforce_password: bool = True
    empty_password: bool = False
    password_lock: bool | None = None

    def check(self) -> None:
        if isinstance(self.password, dict | list):
            raise StateError("'password' must be text")
        if self.password and not self.hash_password:
            one_line(self.password, "the password hash", ":")

    def drift(self, ctx: ReadContext, held: str) -> dict[str, Any]:
        """`held` is the field in /etc/shadow. A lock that is asked for is no part of the hash."""
        drift: dict[str, Any] = {}
        bare = held if self.password_lock is None else held.lstrip("!")
        if self.empty_password:
            if bare or (held and not self.password_lock):
                drift["empty_password"], held = True, ""
        elif self.password and (self.enforce_password or held in _never_set(ctx)):
            hashed = self._hashed(ctx, bare)
            if hashed not in (held, bare):
                drift["passwd"] = held = hashed
        if self.password_lock and not held.startswith("!"):
            drift["password_lock"] = True
        elif self.password_lock is False and held.startswith("!") and held.strip("!"):
            drift["password_lock"] = False
        return drift

    def _hashed(self, ctx: ReadContext, held: str) -> str:
        """The hash to hold: the present one, if it is a hash of this password."""
        password = str(self.password)
        if not self.hash_password:
            return password
        scheme, _, rest = held.removeprefix("$").partition("$")
        salt = rest.rpartition("$")[0]
        if scheme in _ALGORITHMS and salt:
            same_way = {"crypt_salt": salt, "algorithm": _ALGORITHMS[scheme]}
            if ctx.call("shadow.gen_password", password, **same_way) == held:
                return held
        return str(ctx.call("shadow.gen_password", password))


def _never_set(ctx: ReadContext) -> tuple[str, ...]:
    return (*NEVER_SET, "*") if is_freebsd(ctx.grains) else NEVER_SET


class Ageing(ArgumentGroup, frozen=True, kw_only=True):
    date: str | None = None
    mindays: int | None = None
    maxdays: int | None = None
    inactdays: int | None = None
    warndays: int | None = None
    expire: Any = None

    def given(self) -> dict[str, int]:
        values = {key: getattr(self, key) for key in AGEING_COLUMNS}
        values["expire"] = self.expire or None  # shadow(5) gives 0 no sure meaning
        return {key: day_number(value) for key, value in values.items() if value is not None}

    def drift(self, shadow: Mapping[str, Any]) -> dict[str, int]:
        return {
            key: day for key, day in self.given().items() if shadow.get(AGEING_COLUMNS[key]) != day
        }


class OtherSystems(ArgumentGroup, frozen=True, kw_only=True):
    """Trees that also serve BSD and Windows pass these everywhere. On Linux they mean nothing."""

    loginclass: Any = None
    win_homedrive: Any = None
    win_profile: Any = None
    win_logonscript: Any = None
    win_description: Any = None
