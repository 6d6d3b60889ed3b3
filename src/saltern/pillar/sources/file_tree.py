"""`file_tree`: the files in `hosts/ID` and `nodegroups/NAME` as pillar, a key for each name."""

import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from saltern.dialect.merging import update
from saltern.dialect.text import decode_text
from saltern.pillar.presence import folder_name, has_entries
from saltern.pillar.rendering import Data, Rendering, SetupError, plain_id
from saltern.pillar.sources.nodegroups import is_in_nodegroup
from saltern.registry import ArgumentGroup
from saltern.tree.roots import Roots


class Options(ArgumentGroup, frozen=True, kw_only=True):
    follow_dir_links: bool = False
    keep_newline: Any = False  # True, False, or globs for the paths that keep it
    template: bool = False
    render_default: str | None = None
    renderer_blacklist: Any = None
    renderer_whitelist: Any = None
    debug: bool = False  # only makes Salt log more


def file_tree(render: Rendering, root_dir: str, options: Options) -> Data:
    if not isinstance(options.keep_newline, bool | list):
        raise SetupError("keep_newline must be True, False or a list of globs")
    limits = {
        "renderer_blacklist": options.renderer_blacklist or render.config.renderer_blacklist,
        "renderer_whitelist": options.renderer_whitelist or render.config.renderer_whitelist,
    }
    pillar: Data = {}
    with render.configured(**limits):
        for root in _roots(render, root_dir):
            render.sources[folder_name(root)] = has_entries(root)
            for folder in _folders(render, root):
                data = _Reader(render, options).folder(folder)
                render.record(f"ext_pillar file_tree: {folder}", data)
                update(pillar, data)
    return pillar


def _roots(render: Rendering, root_dir: str) -> list[str]:
    if os.path.isabs(root_dir):
        candidates = [root_dir]
    elif pillarenv := render.config.pillarenv:
        roots = render.config.pillar_roots.get(pillarenv, [])
        candidates = [os.path.normpath(os.path.join(root, root_dir)) for root in roots]
    else:
        raise SetupError("a relative root_dir needs a pillarenv")
    found = [folder for folder in candidates if _is_folder(folder)]
    if candidates and not found:
        raise SetupError(f"there is no folder {root_dir}")
    return found


def _folders(render: Rendering, root: str) -> Iterator[str]:
    for name in sorted(render.config.nodegroups):
        if _is_folder(folder := f"{root}/nodegroups/{name}") and is_in_nodegroup(render, name):
            yield folder
    if _is_folder(folder := f"{root}/hosts/{plain_id(render.ctx)}"):
        yield folder


def _is_folder(path: str) -> bool:
    """Unlike `isdir`, raise on an error, so that an unreadable folder is not taken as empty."""
    try:
        os.stat(f"{path}/")
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


class _Reader:
    def __init__(self, render: Rendering, options: Options) -> None:
        self._options, self._saltenv = options, render.config.pillarenv or "base"
        files = Roots(render.config.pillar_roots, render.config)
        self._renderer = render.renderer(files) if options.template else None

    def folder(self, path: str, prefix: str = "") -> Data:
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
        data: Data = {}
        for entry in entries:
            if entry.is_dir():
                enters = self._options.follow_dir_links or not entry.is_symlink()
                inside = self.folder(entry.path, f"{prefix}{entry.name}/") if enters else {}
                data[entry.name] = inside
            elif entry.is_file():
                data[entry.name] = self._file(entry.path, prefix + entry.name)
            else:
                raise SetupError(f"{entry.path} is neither a file nor a folder")
        return data

    def _file(self, path: str, relative: str) -> Any:
        with open(path, "rb") as file:
            content = file.read()
        if not self._keeps_newline(relative):
            content = content.removesuffix(b"\n")
        if self._renderer:
            pipeline = self._options.render_default or "jinja"
            return self._renderer.data(
                decode_text(content, path), path, self._saltenv, {}, pipeline
            )
        try:
            return content.decode()
        except UnicodeDecodeError:
            return content

    def _keeps_newline(self, relative: str) -> bool:
        keep = self._options.keep_newline
        if isinstance(keep, bool):
            return keep
        # Salt calls a file at the top `./name`.
        paths = [relative] if "/" in relative else [relative, f"./{relative}"]
        return any(fnmatchcase(path, str(pattern)) for path in paths for pattern in keep)
