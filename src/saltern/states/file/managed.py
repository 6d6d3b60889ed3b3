"""file.managed."""

from typing import Any

from saltern.errors import ArgumentError, StateError
from saltern.modules.file.cosmetic import Cosmetic
from saltern.modules.file.sources import (
    MissingSourceError,
    Source,
    Verification,
    check_signature,
    find_source,
)
from saltern.modules.file.sourcetext import Templating
from saltern.ops import Access, Parents
from saltern.registry import Change, Plan, ReadContext, Step, state
from saltern.registry.types import AbsolutePath, Mode, Table, parse_mode, show_mode
from saltern.states.file.access import Ownership, WindowsAccess, folder_mode_for
from saltern.states.file.content import (
    Content,
    Copied,
    Encoding,
    Inline,
    Literal,
    render_source,
    render_text,
)
from saltern.states.file.writing import WantedFile, Writing, plan_file

_SKIPPED = Change(extra={"skip_req": True})
# With this step in a plan, `watch`, `onchanges` and `prereq` pass over its changes.
_UNNOTICED = Step(predicted=_SKIPPED, done=_SKIPPED)


@state("file.managed")
def managed(
    ctx: ReadContext,
    name: AbsolutePath,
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
    dir_mode: Mode = None,
    attrs: str | None = None,
    selinux: Table | None = None,
    makedirs: bool = False,
    replace: bool = True,
    create: bool = True,
    follow_symlinks: bool = True,
) -> Plan:
    """Keep a file's content, owner and mode as given.

    The content is `source` (a salt://, HTTP(S) or FTP URL, a path, or a list of fallbacks),
    `contents`, `contents_pillar` or `contents_grains`. A remote source needs `source_hash`,
    `use_etag` or `skip_verify`. `template` renders it, with `context` over `defaults`.
    `encoding` is that of the file that is written from `contents` or from a template.
    `mode: keep` takes the source's mode. `check_cmd` gets the path of a private copy, and must
    succeed before the file is replaced. `replace: False` leaves existing content alone, and
    `create: False` a missing file. With `ignore_ordering`, `ignore_whitespace` or
    `ignore_comment_characters`, a change of only that kind is made but sets off no requisite.
    `selinux` sets any of `seuser`, `serole`, `setype` and `serange`, with a rule that keeps them.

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
    if not create and not ctx.host.is_file(name):
        return Plan(comment=f"File {name} is not present and is not set for creation")

    content: Content | None = None
    if replace or not ctx.host.exists(name):
        if source or (source == [] and contents is None):
            origin = _find(ctx, source, verification, name)
            content = Copied(origin, verification)
            if templating.template:
                check_signature(ctx, origin, verification)  # now, since rendering runs it
                facts = template_facts(ctx, name, access)
                with writing.errors():
                    content = render_source(ctx, templating, origin, encoding, facts)
            access = access.with_mode(origin.mode) if keep_mode else access
        elif contents is not None:
            with writing.errors():
                content = _from_contents(ctx, name, contents, templating, encoding)

    folder_mode = folder_mode_for(access.mode) if dir_mode is None else dir_mode
    wanted = WantedFile(
        name=name,
        content=content,
        access=access,
        parents=Parents(create=makedirs, access=access.with_mode(folder_mode)),
        writing=writing,
        follow_symlinks=follow_symlinks,
        from_source=bool(source),
    )
    steps = plan_file(ctx, wanted)
    if selinux:
        from saltern.states.file.label import plan_label

        steps = [*steps, *plan_label(ctx, name, selinux)]
    if attrs is not None:
        from saltern.states.file.attributes import plan_attributes

        steps = plan_attributes(ctx, name, attrs, steps)
    if steps and cosmetic and _only_tidies(ctx, name, content, cosmetic):
        steps = [_UNNOTICED, *steps]
    comment = f"File {name} is in the correct state"
    if content is None:
        comment = f"File {name} exists with proper permissions. No changes made."
    return Plan(steps, comment, ownership.warnings)


def keeps_mode(mode: Any) -> bool:
    return isinstance(mode, str) and mode.lower() == "keep"


def template_facts(ctx: ReadContext, name: str, access: Access) -> dict[str, Any]:
    """What a template knows of its state. As in Salt, that includes any stray arguments."""
    facts = {}
    if ctx.state:
        own = ctx.shared(_own_keywords)
        facts = {k: v for k, v in ctx.state.low.items() if k not in own and k[:2] != "__"}
    mode = None if access.mode is None else show_mode(access.mode)
    return facts | {"name": name, "user": access.user, "group": access.group, "mode": mode}


def _only_tidies(ctx: ReadContext, name: str, content: Content | None, cosmetic: Cosmetic) -> bool:
    if content is None or not ctx.host.is_file(name):
        return False
    return cosmetic.covers(ctx.host.read_bytes(name), content.read(ctx))


def _own_keywords(ctx: ReadContext) -> frozenset[str]:
    function = ctx.find("file.managed", "states")
    return frozenset({*(function.keywords() if function else ()), "state", "fun"})


def _find(ctx: ReadContext, source: Any, how: Verification, name: str) -> Source:
    try:
        found = find_source(ctx, source, how, destination=name, reuse_unverified=True)
    except MissingSourceError as error:
        raise StateError(f"Unable to manage file: {error}") from None
    if not how.keep_source:
        ctx.contents.afterwards(found.discard)
    return found


def _from_contents(
    ctx: ReadContext, name: str, contents: str | bytes, templating: Templating, encoding: Encoding
) -> Literal:
    if isinstance(contents, bytes):
        if templating.template:
            raise ArgumentError("The contents are binary data, which cannot be a template")
        return Literal(contents)
    has_mark, text = contents.startswith("\ufeff"), contents.removeprefix("\ufeff")
    if templating.template:
        text = render_text(ctx, templating, text, f"contents of {name}", {"name": name})
    return Literal(encoding.encode(text, has_mark))
