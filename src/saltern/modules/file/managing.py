"""The parts of file.managed that users' own states call one by one, in Salt's order of arguments.

Each that would change a file runs the state, so it has the state's guarantees and its dry run.
"""

import os
import stat
import tempfile
from codecs import BOM_UTF8
from typing import Any

from msgspec.structs import asdict

from saltern.engine.converging import converge
from saltern.errors import ArgumentError, SalternError
from saltern.host.accounts import group_name, user_name
from saltern.host.files import file_digest
from saltern.modules.file.checksums import find_checksum
from saltern.modules.file.signatures import Signers
from saltern.modules.file.sources import (
    Verification,
    check_signature,
    expected_checksum,
    find_source,
    pick_source,
)
from saltern.modules.file.sourcetext import (
    check_distinct,
    decode_template,
    is_binary_source,
    render_template,
)
from saltern.registry import ArgumentGroup, Context, Outcome, execution
from saltern.registry.functions import find_built_in
from saltern.registry.types import Table, absolute, show_mode

_RENDERED = "saltern-rendered-"


class Label(ArgumentGroup, frozen=True, kw_only=True):
    """Parts of an SELinux label."""

    seuser: str | None = None
    serole: str | None = None
    setype: str | None = None
    serange: str | None = None

    def arguments(self) -> dict[str, Any]:
        """As `file.managed` takes them."""
        given = {key: value for key, value in asdict(self).items() if value}
        return {"selinux": given} if given else {}


@execution("file.source_list", effect="reads")
def source_list(ctx: Context, source: Any, source_hash: Any, saltenv: str) -> list[Any]:
    """Choose the first of a list of sources that exists, and give it with its `source_hash`.

    Example: salt '*' file.source_list '[salt://motd.web, salt://motd]' '' base
    """
    if not source:
        return [source, source_hash]
    url, how = pick_source(ctx, source, Verification(source_hash=source_hash or ""), saltenv)
    return [url, how.source_hash]


@execution("file.get_source_sum", effect="reads")
def get_source_sum(
    ctx: Context,
    file_name: str = "",
    source: str = "",
    source_hash: str = "",
    source_hash_name: str | None = None,
    saltenv: str | None = None,
    verify_ssl: bool = True,
    source_hash_sig: Any = None,
    *,
    signers: Signers,
) -> dict[str, str]:
    """Read a `source_hash` in any of its forms, as `hash_type` and `hsum`.

    Example: salt '*' file.get_source_sum source=app.tar.gz source_hash=salt://SHA256SUMS
    """
    how = Verification(
        source_hash=_in_environment(source_hash, saltenv),
        source_hash_name=source_hash_name,
        verify_ssl=verify_ssl,
        source_hash_sig=source_hash_sig,
        **asdict(signers),
    )
    if checksum := expected_checksum(ctx, source, how, file_name):
        return {"hash_type": checksum.algorithm, "hsum": checksum.value}
    raise ArgumentError("file.get_source_sum: give a 'source_hash'")


@execution("file.extract_hash", effect="reads")
def extract_hash(
    ctx: Context,
    hash_fn: str,
    hash_type: str | None = "sha256",
    file_name: str = "",
    source: str = "",
    source_hash_name: str | None = None,
) -> dict[str, str] | None:
    """Find a file's digest in a local file of digests. An empty `hash_type` admits any type.

    It looks for `source_hash_name`, `file_name` and `source` in turn, and else takes the first.

    Example: salt '*' file.extract_hash /tmp/SHA256SUMS sha256 app.tar.gz
    """
    listing = ctx.host.read_bytes(hash_fn).decode(errors="replace")
    names = [source_hash_name or "", file_name, source.partition("?")[0]]
    checksum = find_checksum(listing, names, hash_type)
    return {"hash_type": checksum.algorithm, "hsum": checksum.value} if checksum else None


@execution("file.apply_template_on_contents", effect="writes", on="minion", only_renders=True)
def apply_template_on_contents(
    ctx: Context, contents: str, template: str, context: Table, defaults: Table, saltenv: str
) -> str:
    """Render text as a file template, with `context` over `defaults`.

    Example: salt '*' file.apply_template_on_contents 'port {{ n }}' jinja '{n: 80}' None base
    """
    return render_template(ctx, contents, "contents", saltenv, {**defaults, **context}, template)


@execution("file.get_managed", effect="writes", only_renders=True)
def get_managed(
    ctx: Context,
    name: str,
    template: str | None,
    source: str | None,
    source_hash: str | None,
    source_hash_name: str | None,
    user: Any,
    group: Any,
    mode: Any,
    attrs: Any,
    saltenv: str,
    context: Table,
    defaults: Table,
    skip_verify: bool = False,
    verify_ssl: bool = True,
    use_etag: bool = False,
    source_hash_sig: Any = None,
    *,
    signature: Any = None,
    signers: Signers,
    **variables: Any,
) -> list[Any]:
    """Fetch and render a source. Gives a local file, its digest, and an error's text or "".

    A rendered file is private and temporary; `file.manage_file` removes it.

    Example: salt '*' file.get_managed /etc/motd jinja salt://motd '' '' 0 0 644 '' base {} {}
    """
    if not source:
        return ["", {}, ""]
    how = Verification(
        source_hash=source_hash or "",
        source_hash_name=source_hash_name,
        skip_verify=skip_verify,
        verify_ssl=verify_ssl,
        use_etag=use_etag,
        source_hash_sig=source_hash_sig,
        signature=signature,
        **asdict(signers),
    )
    try:
        found = find_source(ctx, source, how, saltenv=saltenv, destination=name)
        check_signature(ctx, found, how)
        path = found.local_path()
        if template and not is_binary_source(found.read()):
            facts = {"name": name, "source": source, "user": user, "group": group, "mode": mode}
            file = getattr(found, "path", found.url)
            check_distinct(ctx, found, os.path.realpath(name))
            known, data = {**variables, **facts, **defaults, **context}, found.read()
            text = render_template(ctx, decode_template(data, file), file, saltenv, known, template)
            with tempfile.NamedTemporaryFile(prefix=_RENDERED, delete=False) as copy:
                copy.write(text.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8"))
            path = copy.name
    except SalternError as error:
        return ["", {}, str(error)]
    return [path, {"hash_type": "sha256", "hsum": file_digest(path)}, ""]


@execution("file.manage_file", effect="writes")
def manage_file(
    ctx: Context,
    name: str,
    sfn: str | None,
    ret: Any,
    source: str | None,
    source_sum: Any,
    user: Any,
    group: Any,
    mode: Any,
    attrs: str | None,
    saltenv: str,
    backup: Any,
    makedirs: bool = False,
    template: str | None = None,
    show_changes: bool = True,
    contents: Any = None,
    dir_mode: Any = None,
    follow_symlinks: bool = True,
    skip_verify: bool = False,
    keep_mode: bool = False,
    *,
    label: Label,
    **more: Any,
) -> dict[str, Any]:
    """Give `name` the content of the local file `sfn`, or else of `source` or `contents`.

    The outcome is added to the state result `ret`. Further keywords are those of `file.managed`.

    Example: salt '*' file.manage_file /etc/motd '' {} salt://motd {} root root 644 None base ''
    """
    arguments = {"user": user, "group": group, "mode": "keep" if keep_mode else mode}
    arguments |= {"attrs": attrs or None, "backup": backup, "makedirs": makedirs}
    arguments |= {"dir_mode": dir_mode, "follow_symlinks": follow_symlinks}
    arguments |= {"show_changes": show_changes, "skip_verify": skip_verify, **label.arguments()}
    arguments |= content_arguments(sfn, source, source_sum, contents, saltenv)
    try:
        return _report(ret, name, run_state(ctx, "file.managed", name, more | arguments))
    finally:
        discard_rendered(sfn)


@execution("file.check_perms", effect="writes")
def check_perms(
    ctx: Context,
    name: str,
    ret: Any,
    user: Any,
    group: Any,
    mode: Any,
    attrs: str | None = None,
    follow_symlinks: bool = False,
    *,
    label: Label,
) -> list[dict[str, Any]]:
    """Set an owner and a mode. Gives the state result `ret` with the changes, and the old values.

    Example: salt '*' file.check_perms /etc/sudoers {} root root 440
    """
    path = absolute(name)
    found = os.stat(path, follow_symlinks=follow_symlinks)
    before = {"luser": user_name(found.st_uid), "lgroup": group_name(found.st_gid)}
    before["lmode"] = show_mode(found.st_mode)
    arguments = {"user": user, "group": group, "mode": mode, **label.arguments()}
    if "selinux" in arguments and not stat.S_ISREG(found.st_mode):
        raise ArgumentError(f"{path} is no plain file. Label it with file.set_selinux_context.")
    if stat.S_ISLNK(found.st_mode):
        outcome = run_state(ctx, "file.symlink", path, arguments | {"target": os.readlink(path)})
    elif stat.S_ISDIR(found.st_mode):
        outcome = run_state(ctx, "file.directory", path, arguments | {"follow_symlinks": True})
        outcome.changes = outcome.changes.get(path, outcome.changes)
    else:
        outcome = run_state(ctx, "file.managed", path, arguments | {"attrs": attrs or None})
    if outcome.result is not False:
        outcome.comment = (ret or {}).get("comment", "")
    return [_report(ret, name, outcome), before]


def content_arguments(
    sfn: str | None, source: str | None, source_sum: Any, contents: Any, saltenv: str
) -> dict[str, Any]:
    """The arguments of the state for the first of these that is given."""
    if sfn:
        return {"source": sfn}
    if source:
        digest = (source_sum or {}).get("hsum")
        return {"source": _in_environment(source, saltenv), "source_hash": digest}
    if contents is None:
        return {}
    ends_line = contents[-1:] in ("\n", b"\n") if isinstance(contents, str | bytes) else True
    return {"contents": contents, "contents_newline": ends_line}


def discard_rendered(sfn: str | None) -> None:
    if sfn and os.path.basename(sfn).startswith(_RENDERED):
        os.unlink(sfn)


def _in_environment(url: str, saltenv: str | None) -> str:
    is_bare = url.startswith("salt://") and "?" not in url
    return f"{url}?saltenv={saltenv}" if saltenv and is_bare else url


def run_state(
    ctx: Context, function: str, name: str, arguments: dict[str, Any], dry_run: bool = False
) -> Outcome:
    # Not `ctx.function`: the caller may be a user's own `file.managed`.
    state = find_built_in("states", function)
    assert state
    arguments = {key: value for key, value in arguments.items() if state.accepts(key)}
    return converge(
        ctx, lambda: state.call(ctx, (name,), arguments), dry_run or bool(ctx.opts["test"])
    )


def _report(ret: Any, name: str, outcome: Outcome) -> dict[str, Any]:
    earlier: dict[str, Any] = {"name": name, "result": True, "changes": {}} | (ret or {})
    return earlier | {
        **outcome.extra,
        "result": earlier["result"] if outcome.result is True else outcome.result,
        "comment": outcome.comment,
        "changes": earlier["changes"] | outcome.changes,
    }
