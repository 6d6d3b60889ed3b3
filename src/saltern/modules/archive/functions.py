"""The `archive.*` execution functions. `template` names an engine that renders the paths."""

import os
import re
from collections.abc import Iterable
from typing import Any

from saltern.errors import ArgumentError, CommandError
from saltern.host.folders import staging_area
from saltern.host.inputs import operand
from saltern.host.process import run
from saltern.modules.archive import reading
from saltern.modules.archive.contents import summarize
from saltern.modules.archive.reading import Archive
from saltern.modules.archive.unpacking import Staging, trimmed, unpack
from saltern.modules.cmd.executing import split_words
from saltern.modules.file.sources import fetch_source
from saltern.modules.file.sourcetext import render_template
from saltern.registry import Context, execution
from saltern.registry.types import Names, absolute

_ENCRYPTED = 0x1  # among the flags of a zip archive's member


@execution("archive.list", effect="writes")
def list_members(
    ctx: Context,
    name: str,
    archive_format: str | None = None,
    options: str | None = None,
    strip_components: int | None = None,
    clean: bool = False,
    verbose: bool = False,
    saltenv: str | None = None,
    source_hash: str | None = None,
    use_etag: bool = False,
) -> list[str] | dict[str, list[str]]:
    """List what a tar or zip archive, at a path or a URL, holds.

    `verbose` groups the paths by type. `options` is a command that decompresses a tar to its
    output. `clean` drops a downloaded archive afterwards.

    Example: salt '*' archive.list salt://app/app-1.0.tar.gz
    """
    if (strip_components or 0) < 0:
        raise ArgumentError("'strip_components' must be a positive integer")
    source = fetch_source(
        ctx, name, source_hash, skip_verify=not source_hash, use_etag=use_etag, saltenv=saltenv
    )
    form = reading.archive_format(archive_format, source.url)
    archive = Archive(source.local_path(), form, source.url, decompressor=options)
    contents = summarize(archive.members(), strip_components or 0)
    if clean:
        source.discard()
    if not verbose:
        return sorted(contents.dirs + contents.files + contents.links)
    groups = ("dirs", "files", "links", "top_level_dirs", "top_level_files", "top_level_links")
    return {group: getattr(contents, group) for group in groups}


@execution("archive.unzip", effect="writes", unsupported=("runas",))
def unzip(
    ctx: Context,
    zip_file: str,
    dest: str,
    excludes: Names = (),
    options: str | None = None,
    *,
    trim_output: Any = False,
    password: str | None = None,
    extract_perms: bool = True,
    template: str | None = None,
) -> list[str]:
    """Unpack a zip archive into `dest`, except for `excludes`, and name what it held.

    Example: salt '*' archive.unzip /tmp/site.zip /srv/www excludes=README
    """
    zip_file, dest = _rendered(ctx, template, zip_file, dest)
    target = os.path.abspath(dest)
    archive = Archive(zip_file, "zip", zip_file, password)
    with ctx.applier.hold(target), Staging.inside(target) as staging:
        names, with_modes = unpack(archive, staging.folder, extract_perms, excludes)
        report = trimmed(names, trim_output, with_note=True)
        staging.move_into_place(ctx, spared=[zip_file], with_modes=with_modes)
    return report


@execution("archive.zip", effect="writes", unsupported=("runas",))
def make_zip(
    ctx: Context,
    zip_file: str,
    sources: Names,
    *,
    cwd: str | None = None,
    zip64: bool = True,
    template: str | None = None,
) -> list[str]:
    """Pack files and folders (a list or comma-separated, with globs) into a zip archive.

    Members are named from `cwd`, which relative sources need, or else from `/`.

    Example: salt '*' archive.zip /tmp/logs.zip 'nginx,syslog*' cwd=/var/log
    """
    import zipfile

    zip_file, sources = _rendered(ctx, template, zip_file)[0], _rendered(ctx, template, *sources)
    base = absolute(cwd) if cwd else "/"
    if not cwd and not all(map(os.path.isabs, sources)):
        raise ArgumentError("Relative paths require the 'cwd' parameter")
    paths = []
    for source in (os.path.join(base, each) for each in _expand(sources, base)):
        paths += [] if os.path.isdir(source) else [source]
        for parent, _, files in os.walk(source):
            paths += [parent, *(os.path.join(parent, file) for file in sorted(files))]
    with staging_area(os.path.dirname(os.path.abspath(zip_file))) as staging:
        draft = os.path.join(staging, "new")
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as zipped:
            for path in paths:
                inside = os.path.commonpath([base, path]) == os.path.normpath(base)
                zipped.write(path, os.path.relpath(path, base if inside else "/"))
        os.replace(draft, zip_file)
    return zipped.namelist()


@execution("archive.is_encrypted", effect="writes")
def is_encrypted(
    ctx: Context,
    name: str,
    clean: bool = False,
    saltenv: str | None = None,
    source_hash: str | None = None,
    use_etag: bool = False,
) -> bool:
    """Tell whether a zip archive, at a path or a URL, needs a password.

    Example: salt '*' archive.is_encrypted salt://app/app.zip
    """
    import zipfile

    source = fetch_source(
        ctx, name, source_hash, skip_verify=not source_hash, use_etag=use_etag, saltenv=saltenv
    )
    try:
        with zipfile.ZipFile(source.local_path()) as zipped:
            return any(member.flag_bits & _ENCRYPTED for member in zipped.infolist())
    except zipfile.BadZipFile:
        raise CommandError(f"{source.url} is not a ZIP file") from None
    finally:
        if clean:
            source.discard()


@execution("archive.cmd_zip", effect="writes")
def cmd_zip(
    ctx: Context,
    zip_file: str,
    sources: Names,
    *,
    cwd: str | None = None,
    runas: str | None = None,
    template: str | None = None,
) -> list[str]:
    """Pack files and folders with the `zip` program, and give its output by lines.

    Example: salt '*' archive.cmd_zip /tmp/logs.zip 'nginx,syslog*' cwd=/var/log
    """
    zip_file, *paths = _rendered(ctx, template, zip_file, *sources)
    command = ["zip", "-r", operand(zip_file, "file"), "--", *_expand(paths, cwd)]
    return _output(command, runas, cwd)


@execution("archive.cmd_unzip", effect="writes")
def cmd_unzip(
    ctx: Context,
    zip_file: str,
    dest: str,
    excludes: Names = (),
    options: str | None = None,
    *,
    runas: str | None = None,
    trim_output: Any = False,
    password: str | None = None,
    template: str | None = None,
) -> list[str]:
    """Unpack with the `unzip` program, and give its output by lines. `options=-o` overwrites.

    Example: salt '*' archive.cmd_unzip /tmp/site.zip /srv/www excludes=README
    """
    zip_file, dest = _rendered(ctx, template, zip_file, dest)
    command = ["unzip", *split_words(options), operand(zip_file, "file"), "-d", dest]
    command += ["-x", *excludes] if excludes else []
    # Unlike a command line, the environment is closed to other users.
    env = {"UNZIP": '-P "{}"'.format(re.sub(r'["\\]', r"\\\g<0>", password))} if password else {}
    done = run(command, env=env, runas=runas, merge_stderr=True, check=True)
    return trimmed(done.stdout.splitlines(), trim_output, with_note=True)


@execution("archive.tar", effect="writes")
def tar(
    ctx: Context,
    options: str,
    tarfile: str,
    sources: Names = (),
    dest: str | None = None,
    cwd: str | None = None,
    *,
    runas: str | None = None,
    template: str | None = None,
) -> list[str]:
    """Run `tar OPTIONS TARFILE [-C DEST] SOURCES`, and give its output by lines.

    Example: salt '*' archive.tar czf /tmp/etc.tar.gz /etc/nginx,/etc/ssl
    """
    if not options:
        raise ArgumentError("Tar options can not be empty")
    tarfile, dest, *paths = _rendered(ctx, template, tarfile, dest or "", *sources)
    place = ["-C", dest] if dest else []
    return _output(["tar", *options.split(), tarfile, *place, *_expand(paths, cwd)], runas, cwd)


@execution("archive.gzip", effect="writes")
def gzip(
    ctx: Context,
    sourcefile: str,
    *,
    runas: str | None = None,
    options: str | None = None,
    template: str | None = None,
) -> list[str]:
    """Compress a file in place with `gzip`.

    Example: salt '*' archive.gzip /var/log/app.log.1 options=-9
    """
    [sourcefile] = _rendered(ctx, template, sourcefile)
    return _output(["gzip", *(options or "").split(), "--", sourcefile], runas)


@execution("archive.gunzip", effect="writes")
def gunzip(
    ctx: Context,
    gzipfile: str,
    *,
    runas: str | None = None,
    options: str | None = None,
    template: str | None = None,
) -> list[str]:
    """Decompress a file in place with `gunzip`.

    Example: salt '*' archive.gunzip /var/log/app.log.1.gz
    """
    [gzipfile] = _rendered(ctx, template, gzipfile)
    return _output(["gunzip", *(options or "").split(), "--", gzipfile], runas)


def _rendered(ctx: Context, engine: str | None, *paths: str) -> tuple[str, ...]:
    if not engine:
        return paths
    return tuple(render_template(ctx, path, "<path>", ctx.saltenv, {}, engine) for path in paths)


def _output(command: list[str], runas: str | None, cwd: str | None = None) -> list[str]:
    return run(command, cwd=cwd, runas=runas, merge_stderr=True, check=True).stdout.splitlines()


def _expand(sources: Iterable[str], cwd: str | None) -> list[str]:
    from glob import glob

    return [path for each in sources for path in sorted(glob(each, root_dir=cwd)) or [each]]
