"""Copying files to a place of the caller's choosing."""

import os
from codecs import BOM_UTF8
from typing import Any

from saltern.errors import CommandError
from saltern.host.files import make_folders
from saltern.host.labels import labelling
from saltern.modules.cp.caching import keep
from saltern.modules.cp.places import empty_folders, open_folder, open_source
from saltern.modules.file.placing import write_file
from saltern.modules.file.sources import Source, TreeSource, cache_path
from saltern.modules.file.sourcetext import check_distinct, decode_template, is_binary_source
from saltern.registry import Context, execution


@execution("cp.get_file", effect="writes")
def get_file(
    ctx: Context,
    path: str,
    dest: str,
    saltenv: str | None = None,
    makedirs: bool = False,
    template: str | None = None,
    gzip: Any = None,
) -> str | bool:
    """Copy a file to `dest`, or into it if it is a folder, and give the copy's path.

    Gives "" if there is no such file, and False if the folder of `dest` is missing. `template`
    names an engine that renders `path` and `dest` themselves. `gzip` has no effect.

    Example: salt '*' cp.get_file 'salt://{{ grains.os }}/vimrc' /etc/vimrc template=jinja
    """
    path, dest = (_render_name(ctx, name, saltenv, template) for name in (path, dest))
    source = open_source(ctx, path, saltenv)
    return _copy(ctx, source, dest, makedirs) if source else ""


@execution("cp.get_dir", effect="writes")
def get_dir(
    ctx: Context,
    path: str,
    dest: str,
    saltenv: str | None = None,
    template: str | None = None,
    gzip: Any = None,
) -> list[str]:
    """Copy a `salt://` folder into the folder `dest`, and list what was copied.

    `template` and `gzip` are as for `cp.get_file`.

    Example: salt '*' cp.get_dir salt://nginx/conf.d /etc/nginx
    """
    path, dest = (_render_name(ctx, name, saltenv, template) for name in (path, dest))
    top, saltenv, listing = open_folder(ctx, path, saltenv)
    ctx.files.prefetch(listing.files, saltenv)

    def target(inside: str) -> str:
        return os.path.join(dest, inside.removeprefix(os.path.dirname(top)).lstrip("/"))

    copied = []
    for file in listing.files:
        if source := open_source(ctx, f"salt://{file}", saltenv):
            copied.append(write_file(ctx, target(file), source.local_path(), makedirs=True))
    for folder in map(target, empty_folders(listing)):
        with labelling([folder]):
            make_folders(folder)
        copied.append(folder)
    return sorted(copied)


@execution("cp.get_url", effect="writes")
def get_url(
    ctx: Context,
    path: str,
    dest: Any = "",
    saltenv: str | None = None,
    makedirs: bool = False,
    source_hash: str | None = None,
) -> str | bool:
    """Copy a `salt://`, `file://`, HTTP(S) or FTP URL to `dest`; False if there is no such file.

    With no `dest` the file is cached. With `dest=None` its text is the result.

    Example: salt '*' cp.get_url https://example.com/app.tar.gz /opt/app.tar.gz
    """
    if not (source := open_source(ctx, path, saltenv, source_hash)):
        return False
    try:
        return _text(source) if dest is None else _copy(ctx, source, str(dest), makedirs)
    finally:
        if dest != "" and not source_hash:
            source.discard()


@execution("cp.get_file_str", effect="reads", on="minion")
def get_file_str(ctx: Context, path: str, saltenv: str | None = None) -> str | bool:
    """Give the text of a file, with plain line ends; False if there is no such file.

    Example: salt '*' cp.get_file_str salt://motd
    """
    source = open_source(ctx, path, saltenv)
    return _text(source).replace("\r\n", "\n") if source else False


@execution("cp.get_template", effect="writes")
def get_template(
    ctx: Context,
    path: str,
    dest: str,
    template: str = "jinja",
    saltenv: str | None = None,
    makedirs: bool = False,
    **variables: Any,
) -> str:
    """Render a template to `dest`, or into the cache if that is "". Other keywords are variables.

    A new file is readable by its owner alone. Gives its path, or "" if there is no such template.

    Example: salt '*' cp.get_template salt://motd.j2 /etc/motd greeting=Hello
    """
    from saltern.render.renderer import state_renderer

    if not (source := open_source(ctx, path, saltenv)):
        return ""
    name, saltenv = source.url, saltenv or ctx.saltenv
    if isinstance(source, TreeSource):
        name, saltenv = source.path, source.saltenv
    check_distinct(ctx, source, os.path.realpath(dest))
    data = source.read()
    if not is_binary_source(data):
        text = decode_template(data, name)
        text = ctx.shared(state_renderer).template(text, name, saltenv, variables, template)
        data = text.encode("utf-8-sig" if data.startswith(BOM_UTF8) else "utf-8")
    if not dest:
        dest = cache_path(ctx, f"salt://rendered/{name}", saltenv)
        make_folders(os.path.dirname(dest), mode=0o700)
    return write_file(ctx, dest, data, makedirs=makedirs, mode_if_new=0o600)


def _render_name(ctx: Context, name: str, saltenv: str | None, engine: str | None) -> str:
    if not engine:
        return name
    from saltern.render.renderer import state_renderer

    return ctx.shared(state_renderer).template(name, "<path>", saltenv or ctx.saltenv, None, engine)


def _copy(ctx: Context, source: Source, dest: str, makedirs: bool) -> str | bool:
    if not dest:
        return keep(ctx, source)
    if dest.endswith("/") or os.path.isdir(dest):
        dest = os.path.join(dest, os.path.basename(source.url.partition("?")[0]))
    if not makedirs and not os.path.isdir(os.path.dirname(os.path.abspath(dest))):
        return False
    return write_file(ctx, dest, source.local_path(), makedirs=makedirs)


def _text(source: Source) -> str:
    try:
        return source.read().decode()
    except UnicodeDecodeError:
        raise CommandError(f"{source.url} is not UTF-8 text") from None
