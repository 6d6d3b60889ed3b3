"""pkgrepo.managed and pkgrepo.absent."""

import re
from typing import Any

from saltern.errors import ArgumentError
from saltern.modules.pkg.files import asks_enabled, is_true
from saltern.modules.pkg.provider import open_repositories
from saltern.modules.pkg.refreshing import Refreshes
from saltern.ops import Call
from saltern.registry import Change, Plan, ReadContext, Step, reporter, state
from saltern.registry.overrides import accepted, is_overridden
from saltern.states._calls import ask, same_answer
from saltern.states.pkg._calls import refresh_step


@state("pkgrepo.managed", unsupported=("copr",))
def managed(ctx: ReadContext, name: str, **settings: Any) -> Plan:
    """Keep a package repository configured. `enabled: False` keeps it, switched off.

    On apt, `name` is a line of sources.list, which `comps`, `dist`, `architectures`, `signedby`
    and `comments` may amend; or `ppa` names one. A new entry goes to `file`, in deb822 form if
    that ends in `.sources`, and `clean_file` leaves it alone there. The key comes from `key_url`,
    `key_text`, or `keyid` and `keyserver`, and is stored where signed-by points. `refresh: False`
    leaves fetching the package lists to the next pkg state.

    On dnf and yum, `name` is the repository's ID and `humanname` its title. Other arguments
    become its options, and an empty one is removed. zypper is the same, and there `refresh` sets
    autorefresh and `gpgautoimport` trusts the repository's key. On pacman and FreeBSD, `name` is
    the ID and `baseurl` the address. On apk, `name` is the address.

    Example:
        example-repo:
          pkgrepo.managed:
            - name: deb [signed-by=/etc/apt/keyrings/example.gpg] https://example.com/ stable main
            - file: /etc/apt/sources.list.d/example.sources
            - key_url: salt://keys/example.asc
    """
    if "repo" in settings:
        raise ArgumentError("'repo' is not an argument of pkgrepo.managed. Did you mean 'name'?")
    shown, question = _without_login(name), _question(ctx, name, settings)
    enabling = {"enabled": True} if asks_enabled(settings) is None else {}
    if is_overridden(ctx, "pkg.get_repo"):
        before = ask(ctx, question) or {}
        after = before | _unmet(before, settings | enabling)
        differs, wants_refresh = not before or after != before, False
    else:
        edit = open_repositories(ctx, "get_repo").plan_change(name, settings | enabling)
        before, after, differs = edit.before, edit.after, bool(edit.files)
        wants_refresh = edit.wants_refresh and not is_overridden(ctx, "pkg.mod_repo")
    if not differs:
        return Plan(comment=f"Package repo '{shown}' already configured")
    changes = _differences(before, after) if before else {"repo": shown}
    settings |= accepted(ctx, "pkg.mod_repo", **enabling)
    refreshing = []
    if wants_refresh:  # in a step of its own, so that its failure leaves the edit reported
        settings["refresh_db"] = False
        failed = f"Failed to configure repo '{shown}'"
        refreshing.append(refresh_step(failed))
    editing = Step(
        op=_repo_call(ctx, "pkg.mod_repo", name, settings),
        expect=same_answer(ctx, question),
        predicted=Change(f"Package repo '{shown}' would be configured.", changes),
        done=_edited(Change("", changes)),
    )
    return Plan([editing, *refreshing, Step(done=Change(f"Configured package repo '{shown}'"))])


@state("pkgrepo.absent", unsupported=("copr",))
def absent(ctx: ReadContext, name: str, **settings: Any) -> Plan:
    """Keep a package repository unconfigured. `name` and `ppa` are as in `pkgrepo.managed`.

    On apt, `keyid` or `keyid_ppa` also removes the key that `pkgrepo.managed` stored.

    Example:
        epel-testing:
          pkgrepo.absent
    """
    shown, question = _without_login(name), _question(ctx, name, settings)
    if is_overridden(ctx, "pkg.get_repo"):
        exists = bool(ask(ctx, question))
    else:
        exists = bool(open_repositories(ctx, "get_repo").plan_removal(name, settings).files)
    if not exists:
        return Plan(comment=f"Package repo {shown} is absent")
    step = Step(
        op=_repo_call(ctx, "pkg.del_repo", name, settings),
        expect=same_answer(ctx, question),
        predicted=Change(f"Package repo '{shown}' will be removed."),
        done=_edited(Change(f"Removed repo {shown}", {"repo": shown})),
    )
    return Plan([step])


def _question(ctx: ReadContext, name: str, settings: dict[str, Any]) -> Call:
    return _repo_call(ctx, "pkg.get_repo", name, accepted(ctx, "pkg.get_repo", **settings))


def _repo_call(ctx: ReadContext, function: str, name: str, settings: dict[str, Any]) -> Call:
    """Settings are sealed, as any of them can be a password or a URL with a token."""
    if name != _without_login(name):
        return Call.of(function).with_secrets(ctx.contents, repo=name, **settings)
    return Call.of(function, name).with_secrets(ctx.contents, **settings)


@reporter
def _edited(ctx: ReadContext, returned: Any, done: Change) -> Change:
    ctx.shared(Refreshes).expire()
    return Change("The pkg module returned False", result=False) if returned is False else done


def _unmet(described: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    """The settings that differ from what a user's `pkg.get_repo` says. It may leave some out."""

    def is_met(found: Any, wanted: Any) -> bool:
        return is_true(found) == wanted if isinstance(wanted, bool) else str(found) == str(wanted)

    return {k: v for k, v in settings.items() if k in described and not is_met(described[k], v)}


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, Any]:
    def shown(key: str, value: Any) -> Any:
        if value and "password" in key:
            return "<redacted>"
        if isinstance(value, list):
            return [shown(key, item) for item in value]
        return _without_login(value) if isinstance(value, str) else value

    return {
        key: {"old": shown(key, before.get(key)), "new": shown(key, after.get(key))}
        for key in before | after
        if before.get(key) != after.get(key)
        and not (key == "enabled" and "disabled" in after)  # apt tells it both ways
    }


def _without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://<redacted>@", text)
