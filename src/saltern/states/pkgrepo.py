"""pkgrepo.managed and pkgrepo.absent."""

import re
from typing import Any

from saltern.errors import ArgumentError, CommandError, StateError
from saltern.modules.pkg.files import asks_enabled
from saltern.modules.pkg.provider import RepoEdit, open_repositories
from saltern.modules.pkg.repos import carry_out, refresh_after
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Plan
from saltern.states.file.steps import Action


@state("pkgrepo.managed", unsupported=("copr",))
def managed(ctx: Context, name: str, **settings: Any) -> Plan:
    """Keep a package repository configured. `enabled: False` keeps it, switched off.

    On apt, `name` is a line of sources.list, which `comps`, `dist`, `architectures`, `signedby`
    and `comments` may amend; or `ppa` names one. A new entry goes to `file`, in deb822 form if
    that ends in `.sources`, and `clean_file` leaves it alone there. The key comes from `key_url`,
    `key_text`, or `keyid` and `keyserver`, and is stored where signed-by points. `refresh: False`
    leaves fetching the package lists to the next pkg state.

    On dnf and yum, `name` is the repository's ID and `humanname` its title. Other arguments
    become its options, and an empty one is removed.

    Example:
        example-repo:
          pkgrepo.managed:
            - name: deb [signed-by=/etc/apt/keyrings/example.gpg] https://example.com/ stable main
            - file: /etc/apt/sources.list.d/example.sources
            - key_url: salt://keys/example.asc
    """
    if "repo" in settings:
        raise ArgumentError("'repo' is not an argument of pkgrepo.managed. Did you mean 'name'?")
    if asks_enabled(settings) is None:
        settings["enabled"] = True
    edit, shown = open_repositories(ctx).plan_change(name, settings), _without_login(name)
    if not edit.actions:
        return Plan(comment=f"Package repo '{shown}' already configured")
    changes = _differences(edit) if edit.before else {"repo": shown}

    def configure() -> None:
        carry_out(ctx, edit)
        try:
            refresh_after(ctx, edit)
        except CommandError as error:
            raise StateError(f"Failed to configure repo '{shown}': {error}", changes) from None

    predicted = Change(f"Package repo '{shown}' would be configured.", changes)
    done = Change(f"Configured package repo '{shown}'", changes)
    return Plan([Action(predicted, done, configure)])


@state("pkgrepo.absent", unsupported=("copr",))
def absent(ctx: Context, name: str, **settings: Any) -> Plan:
    """Keep a package repository unconfigured. `name` and `ppa` are as in `pkgrepo.managed`.

    On apt, `keyid` or `keyid_ppa` also removes the key that `pkgrepo.managed` stored.

    Example:
        epel-testing:
          pkgrepo.absent
    """
    edit, shown = open_repositories(ctx).plan_removal(name, settings), _without_login(name)
    if not edit.actions:
        return Plan(comment=f"Package repo {shown} is absent")
    predicted = Change(f"Package repo '{shown}' will be removed.")
    done = Change(f"Removed repo {shown}", {"repo": shown})
    return Plan([Action(predicted, done, lambda: carry_out(ctx, edit))])


def _differences(edit: RepoEdit) -> dict[str, Any]:
    def shown(key: str, value: Any) -> Any:
        if value and "password" in key:
            return "<redacted>"
        return _without_login(value) if isinstance(value, str) else value

    return {
        key: {"old": shown(key, edit.before.get(key)), "new": shown(key, edit.after.get(key))}
        for key in edit.before | edit.after
        if edit.before.get(key) != edit.after.get(key)
        and not (key == "enabled" and "disabled" in edit.after)  # apt tells it both ways
    }


def _without_login(text: str) -> str:
    return re.sub(r"://[^/\s]*@", "://<redacted>@", text)
