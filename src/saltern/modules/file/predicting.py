"""What file.managed would change, for users' own states. Each function is its dry run."""

from typing import Any

from msgspec.structs import asdict

from saltern.errors import CommandError
from saltern.modules.file.cosmetic import Cosmetic
from saltern.modules.file.managing import (
    Label,
    content_arguments,
    discard_rendered,
    run_state,
    source_list,
)
from saltern.registry import Context, execution
from saltern.registry.types import Table


@execution("file.check_file_meta", effect="reads")
def check_file_meta(
    ctx: Context,
    name: str,
    sfn: str | None,
    source: str | None,
    source_sum: Any,
    user: Any,
    group: Any,
    mode: Any,
    attrs: str | None,
    saltenv: str,
    contents: Any = None,
    *,
    verify_ssl: bool = True,
    follow_symlinks: bool = True,
    new_file_diff: bool = False,
    label: Label,
    cosmetic: Cosmetic,
) -> dict[str, Any] | list[Any]:
    """Give the changes that would make `name` like the local file `sfn`, `source` or `contents`.

    With an `ignore_*` argument of `file.managed`, give whether they matter and then the changes.

    Example: salt '*' file.check_file_meta /etc/motd '' salt://motd {} root root 644 None base
    """
    arguments = content_arguments(sfn, source, source_sum, contents, saltenv)
    arguments |= {"user": user, "group": group, "mode": mode, "attrs": attrs or None}
    arguments |= {"verify_ssl": verify_ssl, "follow_symlinks": follow_symlinks}
    arguments |= {"new_file_diff": new_file_diff, **label.arguments(), **asdict(cosmetic)}
    outcome = run_state(ctx, "file.managed", name, arguments, dry_run=True)
    if outcome.result is False:
        raise CommandError(outcome.comment)
    matters = bool(outcome.changes) and not outcome.extra.get("skip_req")
    return [matters, outcome.changes] if cosmetic else outcome.changes


@execution("file.check_managed_changes", effect="writes", only_renders=True)
def check_managed_changes(
    ctx: Context,
    name: str,
    source: Any,
    source_hash: str | None,
    source_hash_name: str | None,
    user: Any,
    group: Any,
    mode: Any,
    attrs: str | None,
    template: str | None,
    context: Table,
    defaults: Table,
    saltenv: str,
    contents: Any = None,
    skip_verify: bool = False,
    keep_mode: bool = False,
    *,
    verify_ssl: bool = True,
    follow_symlinks: bool = True,
    new_file_diff: bool = False,
    label: Label,
    cosmetic: Cosmetic,
    **variables: Any,
) -> dict[str, Any] | list[Any]:
    """Give the changes that `file.managed` would make; or False and the cause, in a list.

    Example: salt '*' file.check_managed_changes /a salt://a '' '' 0 0 644 '' jinja {} {} base
    """
    sfn = None
    if contents is None:
        source, source_hash = source_list(ctx, source, source_hash, saltenv)
        origin = (name, template, source, source_hash, source_hash_name, user, group, mode, attrs)
        how = (saltenv, context, defaults, skip_verify, verify_ssl)
        sfn, _, problem = ctx.call_internal("file.get_managed", *origin, *how, **variables)
        if problem:
            return [False, problem]
        if keep_mode and source:
            mode = ctx.call("cp.stat_file", source, saltenv)
    more: dict[str, Any] = {"follow_symlinks": follow_symlinks, "new_file_diff": new_file_diff}
    try:
        wanted = (user, group, mode, attrs, saltenv, contents)
        return check_file_meta(
            ctx, name, sfn, None, None, *wanted, label=label, cosmetic=cosmetic, **more
        )
    finally:
        discard_rendered(sfn)


@execution("file.check_managed", effect="writes", only_renders=True)
def check_managed(ctx: Context, name: str, *args: Any, **kwargs: Any) -> list[Any]:
    """As `file.check_managed_changes`, but give a dry run's result and comment.

    Example: salt '*' file.check_managed /etc/motd salt://motd '' '' 0 0 644 '' jinja {} {} base
    """
    changes = ctx.call_internal("file.check_managed_changes", name, *args, **kwargs)
    if isinstance(changes, list):
        if isinstance(changes[1], str):
            return changes
        changes = changes[1]
    if not changes:
        return [True, f"The file {name} is in the correct state"]
    lines = "".join(f"{key}: {value}\n" for key, value in changes.items())
    return [None, f"The following values are set to be changed:\n{lines}"]
