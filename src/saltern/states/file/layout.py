"""Which paths a file.recurse state puts where."""

from typing import Any

from msgspec import Struct

from saltern.dialect.values import as_list
from saltern.errors import ArgumentError
from saltern.host import paths
from saltern.modules.file.sources import redact
from saltern.registry import ArgumentGroup, ReadContext
from saltern.registry.chunk import Chunk
from saltern.registry.services import Listing
from saltern.tree.patterns import matches_any
from saltern.tree.urls import parse_salt_url


class Selection(ArgumentGroup, frozen=True, kw_only=True):
    """Which parts of the source are copied."""

    include_pat: Any = None
    exclude_pat: Any = None
    maxdepth: int | None = None
    include_empty: bool = False
    keep_symlinks: bool = False
    merge: bool = False

    def admits(self, relative: str) -> bool:
        if self.maxdepth is not None and relative.count("/") > self.maxdepth:
            return False
        included = not self.include_pat or matches_any(relative, self.include_pat)
        return included and not matches_any(relative, self.exclude_pat)


class Layout(Struct):
    """What belongs in the folder, by path on this host."""

    files: dict[str, tuple[str, str]] = {}  # its path in the tree, and its environment
    links: dict[str, str] = {}
    folders: set[str] = set()
    ancestors: set[str] = set()

    def claim(self, path: str) -> bool:
        """Make room for `path`, unless an earlier source has put something in its way."""
        above = paths.ancestors(path)
        if path in self.ancestors or path in self.folders:
            return False
        if any(each in self.files or each in self.links for each in (path, *above)):
            return False
        self.ancestors.update(above)
        return True

    def all_paths(self) -> set[str]:
        return {*self.files, *self.links, *self.folders}


class SourceFolder(Struct, frozen=True):
    path: str
    saltenv: str
    listing: Listing


def find_folders(
    ctx: ReadContext, source: Any, default_env: str, merge: bool
) -> list[SourceFolder]:
    """The first of the sources that exists or, to merge, all that do."""
    found = []
    for url in map(str, as_list(source)):
        if not url.startswith("salt://"):
            raise ArgumentError(f"Invalid source '{redact(url)}' (must be a salt:// URI)")
        path, saltenv = parse_salt_url(url, default_env)
        path = "/".join(part for part in path.split("/") if part not in ("", "."))
        listing = ctx.files.walk(path, saltenv)
        has_content = listing.files or listing.folders or listing.links
        if has_content or path in ctx.files.walk(paths.dirname(path), saltenv).folders:
            found.append(SourceFolder(path, saltenv, listing))
            if not merge:
                break
    return found


def lay_out(root: str, sources: list[SourceFolder], selection: Selection) -> Layout:
    layout = Layout()
    link_ends: dict[str, tuple[str, bool]] = {}  # where each leads, and whether that is to a file
    for source in sources:
        links = source.listing.links if selection.keep_symlinks else {}
        files = set(source.listing.files)
        folders = source.listing.folders if selection.include_empty else []
        for path in (*links, *source.listing.files, *folders):
            relative = paths.relpath(f"/{path}", f"/{source.path}")
            if relative.split("/")[0] in (".", "..") or not selection.admits(relative):
                continue
            if (
                path in links
                and not selection.include_empty
                and _leads_to_nothing_copied(source, path)
            ):
                continue
            target = paths.join(root, relative)
            if any(above in links for above in paths.ancestors(path)) or not layout.claim(target):
                continue
            if path in links:
                layout.links[target] = links[path]
                if (end := _end_of(source, path)) in files or end in source.listing.folders:
                    place = paths.join(root, paths.relpath(f"/{end}", f"/{source.path}"))
                    link_ends[target] = paths.normpath(place), end in files
            elif path in files:
                layout.files[target] = (path, source.saltenv)
                layout.folders.add(paths.dirname(target))
            else:
                layout.folders.add(target)
    for link, (end, is_file) in link_ends.items():
        is_folder_now = end in layout.ancestors or end in layout.folders
        if is_folder_now if is_file else end in layout.files:  # an earlier source has replaced it
            del layout.links[link]
    return layout


def _end_of(source: SourceFolder, link: str) -> str:
    """Where a link leads in the tree, through any further links."""
    links, seen = source.listing.links, set()
    while link in links and link not in seen:
        seen.add(link)
        link = paths.normpath(paths.join(paths.dirname(link), links[link]))
    return link


def _leads_to_nothing_copied(source: SourceFolder, link: str) -> bool:
    """Whether a link points at an empty folder, which only `include_empty` would create."""
    target, listing = _end_of(source, link), source.listing
    return target in listing.folders and not any(
        paths.is_below(each, target) for each in (*listing.files, *listing.links)
    )


def paths_of(ctx: ReadContext, root: str, chunk: Chunk) -> set[str]:
    """The paths that another file.recurse state manages, so that `clean` can spare them."""
    given = chunk.arguments
    selection = Selection(**{k: given[k] for k in Selection.__struct_fields__ if k in given})
    saltenv = chunk.controls.saltenv or chunk.saltenv or ctx.saltenv
    sources = find_folders(ctx, given.get("source"), saltenv, selection.merge)
    return lay_out(root, sources, selection).all_paths()
