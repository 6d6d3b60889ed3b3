"""file.managed."""

import os
from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.sources import (
    MissingSourceError,
    RemoteSource,
    Source,
    Verification,
    check_signature,
    find_source,
)
from saltern.registry import Change, Context, state
from saltern.registry.legacy import Opaque, Plan, Step
from saltern.registry.types import absolute, parse_mode, show_mode
from saltern.states.file.access import Access, Ownership, Parents, WindowsAccess, folder_mode_for
from saltern.states.file.content import Content, Encoding, Inline, Literal, Templating
from saltern.states.file.cosmetic import Cosmetic, unnoticed
from saltern.states.file.steps import Action
from saltern.states.file.writing import WantedFile, Writing, plan_file


@state("file.managed", unsupported=("selinux",))
def managed(
    ctx: Context,
    name: str,
    source: Any = None,
    *,
    inline: Inline,
    templating: Templating,
    encoding: Encoding,
    verification: Verification,
    ownership: Ownership,
    writing: Writing,
    cosmetic: Cosmetic,
    windows: WindowsAccess,
    mode: Any = None,
    dir_mode: Any = None,
    attrs: str | None = None,
    makedirs: bool = False,
    replace: bool = True,
    create: bool = True,
    follow_symlinks: bool = True,
) -> Plan | Opaque:
    """Keep a file's content, owner and mode as given.

    The content is `source` (a salt://, HTTP(S) or FTP URL, a path, or a list of fallbacks),
    `contents`, `contents_pillar` or `contents_grains`. A remote source needs `source_hash`,
    `use_etag` or `skip_verify`. `template` renders it, with `context` over `defaults`.
    `mode: keep` takes the source's mode. `check_cmd` gets the path of a private copy, and must
    succeed before the file is replaced. `replace: False` leaves existing content alone, and
    `create: False` a missing file. With `ignore_ordering`, `ignore_whitespace` or
    `ignore_comment_characters`, a change of only that kind is made but sets off no requisite.

    `signature` is the URL of the source's OpenPGP signature, or True if it is inside the source;
    `source_hash_sig` is the same for a file of digests. The key must be in `keyring` or
    `gnupghome`, and among the fingerprints of `signed_by_any` and `signed_by_all` if given.

    Example:
        /etc/nginx/nginx.conf:
          file.managed:
            - source: salt://nginx/nginx.conf.j2
            - template: jinja
            - mode: '0644'
            - check_cmd: nginx -t -c
    """
    name = absolute(name)
    keep_mode = keeps_mode(mode)
    access = ownership.access(None if keep_mode else parse_mode(mode))
    contents = inline.value(ctx)
    if contents is not None and (source or keep_mode):
        raise ArgumentError(
            f"{repr('source') if source else 'Mode preservation'} cannot be used in combination "
            "with 'contents', 'contents_pillar', or 'contents_grains'"
        )
    if verification.signature and not source:
        raise ArgumentError("'signature' needs a 'source'")
    if not create and not os.path.isfile(name):
        return Plan(comment=f"File {name} is not present and is not set for creation")

    content: Content | None = None
    origin: Source | None = None
    if replace or not os.path.exists(name):
        if source or (source == [] and contents is None):
            origin = _find(ctx, source, verification, name)
            if templating.template:  # rendering runs it
                check_signature(ctx, origin, verification)
            facts = template_facts(ctx, name, access) if templating.template else {}
            content = templating.render_source(ctx, origin, facts)
            access = access.with_mode(origin.mode) if keep_mode else access
        elif contents is not None:
            content = _from_contents(ctx, name, contents, templating, encoding)

    folder_mode = folder_mode_for(access.mode) if dir_mode is None else parse_mode(dir_mode)
    parents = Parents(makedirs, access.with_mode(folder_mode))
    wanted = WantedFile(name, content, access, parents, writing, follow_symlinks, bool(source))
    steps = plan_file(ctx.config, wanted)
    if attrs is not None:
        from saltern.states.file.attributes import plan_attributes

        steps = [*plan_attributes(name, attrs, steps)]
    if origin:
        steps = _with_source_care(ctx, steps, origin, verification, bool(templating.template))
    if content is None:
        comment = f"File {name} exists with proper permissions. No changes made."
    else:
        comment = f"File {name} is in the correct state"
    plan = Plan(steps, comment, ownership.warnings)
    return unnoticed(plan) if steps and cosmetic.covers(name, content) else plan


def _with_source_care(
    ctx: Context, steps: list[Step], origin: Source, how: Verification, is_checked: bool
) -> list[Step]:
    """Check the signature before the steps, and drop an unwanted download after them."""
    if steps and how.signature and not is_checked:
        steps = [Action(Change(), Change(), lambda: check_signature(ctx, origin, how)), *steps]
    if isinstance(origin, RemoteSource) and not how.keep_source:
        if steps:
            return [*steps, Action(Change(), Change(), origin.discard)]
        origin.discard()  # only what comparing it has just put in the cache
    return steps


def keeps_mode(mode: Any) -> bool:
    return isinstance(mode, str) and mode.lower() == "keep"


def template_facts(ctx: Context, name: str, access: Access) -> dict[str, Any]:
    """What a template knows of its state. As in Salt, that includes any stray arguments."""
    facts = {}
    if ctx.state:
        function = ctx.shared(_own_keywords)
        facts = {k: v for k, v in ctx.state.low.items() if k not in function and k[:2] != "__"}
    mode = None if access.mode is None else show_mode(access.mode)
    return facts | {"name": name, "user": access.user, "group": access.group, "mode": mode}


def _own_keywords(ctx: Context) -> frozenset[str]:
    return frozenset({*ctx.function("file.managed", "states").keywords(), "state", "fun"})


def _find(ctx: Context, source: Any, verification: Verification, name: str) -> Source:
    try:
        return find_source(ctx, source, verification, destination=name, reuse_unverified=True)
    except MissingSourceError as error:
        raise StateError(f"Unable to manage file: {error}") from None


def _from_contents(
    ctx: Context, name: str, contents: str | bytes, templating: Templating, encoding: Encoding
) -> Literal:
    if isinstance(contents, bytes):
        if templating.template:
            raise ArgumentError("The contents are binary data, which cannot be a template")
        return Literal(contents)
    if templating.template:
        contents = templating.render_text(ctx, contents, f"contents of {name}", {"name": name})
    return encoding.encode(contents)
