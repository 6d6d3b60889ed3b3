"""What an archive's members amount to, and whether each stays inside the target."""

from collections.abc import Iterable

from msgspec import Struct

from saltern.errors import CommandError
from saltern.modules.archive.reading import Member


class Contents(Struct, frozen=True):
    """Paths relative to the target. Those of folders end with a slash."""

    dirs: list[str]
    files: list[str]
    links: list[str]

    @property
    def top_level_dirs(self) -> list[str]:
        nested = (path for path in self.dirs + self.files + self.links if "/" in path)
        return sorted({path.partition("/")[0] + "/" for path in nested})

    @property
    def top_level_files(self) -> list[str]:
        return [path for path in self.files if "/" not in path]

    @property
    def top_level_links(self) -> list[str]:
        return [path for path in self.links if "/" not in path]

    @property
    def top_level(self) -> list[str]:
        return self.top_level_dirs + self.top_level_files + self.top_level_links


def inner_path(name: str, strip_components: int = 0) -> str:
    """Where a member lands below the target; "" for the target itself.

    As with tar, a leading slash is dropped, and a leading `.` counts as a component to strip.
    """
    parts = [part for part in name.split("/") if part]
    if ".." in parts or "\0" in name:
        raise CommandError(f"The archive's member {name!r} would land outside the target")
    return "/".join(part for part in parts[strip_components:] if part != ".")


def summarize(members: Iterable[Member], strip_components: int = 0) -> Contents:
    kinds = {inner_path(member.name, strip_components): member.kind for member in members}
    kinds.pop("", None)
    return Contents(
        dirs=sorted(f"{path}/" for path, kind in kinds.items() if kind == "folder"),
        files=sorted(path for path, kind in kinds.items() if kind not in ("folder", "symlink")),
        links=sorted(path for path, kind in kinds.items() if kind == "symlink"),
    )


class Containment:
    """Admits members one by one, and refuses any that could reach outside an empty target.

    A symbolic link may point anywhere, since nothing is ever written through one.
    """

    def __init__(self) -> None:
        self._files: set[str] = set()
        self._links: set[str] = set()

    def admit(self, member: Member) -> str:
        """Return the member's path below the target."""
        path = inner_path(member.name)
        parts = path.split("/")
        above = ("/".join(parts[:end]) for end in range(1, len(parts)))
        if self._links.intersection(above) or (path in self._links and member.kind != "symlink"):
            raise CommandError(f"The archive's member {member.name!r} lies behind a symbolic link")
        if member.kind == "hardlink" and inner_path(member.link) not in self._files:
            raise CommandError(
                f"The archive's member {member.name!r} is a hard link to {member.link!r}, "
                "which is not a file of the archive"
            )
        if member.kind == "symlink":
            self._files.discard(path)
            self._links.add(path)
        elif member.kind in ("file", "hardlink"):
            self._files.add(path)
        return path
