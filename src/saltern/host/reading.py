"""`ctx.host`: all that a state function may ask of the machine. Nothing here changes it."""

import os
from collections.abc import Iterator, Mapping

from saltern.host import accounts, attributes, files, folders, found, pinned, process
from saltern.host.found import Found


class Host:
    # Paths. The three tests after `lexists` follow links.
    inspect = staticmethod(found.inspect)
    is_link = staticmethod(os.path.islink)
    lexists = staticmethod(os.path.lexists)
    exists = staticmethod(os.path.exists)
    is_file = staticmethod(os.path.isfile)
    is_folder = staticmethod(os.path.isdir)
    is_within = staticmethod(folders.is_within)
    resolve_folder = staticmethod(folders.resolve_folder)
    passes_through = staticmethod(folders.passes_through)
    check_replaceable = staticmethod(folders.check_replaceable)
    acl = staticmethod(attributes.read_acl)
    digest = staticmethod(files.file_digest)
    which = staticmethod(process.which)

    # Accounts
    find_uid = staticmethod(accounts.find_uid)
    find_gid = staticmethod(accounts.find_gid)
    user_name = staticmethod(accounts.user_name)
    group_name = staticmethod(accounts.group_name)
    primary_gid = staticmethod(accounts.primary_gid)

    @property
    def uid(self) -> int:
        return os.geteuid()

    @property
    def gid(self) -> int:
        return os.getegid()

    @property
    def environment(self) -> Mapping[str, str]:
        return os.environ

    def real_path(self, path: str) -> str:
        return os.path.realpath(path)

    def expand_user(self, path: str) -> str:
        return os.path.expanduser(path)

    def expand_variables(self, text: str) -> str:
        return os.path.expandvars(text)

    def read_bytes(self, path: str, limit: int = -1) -> bytes:
        with open(path, "rb") as file:
            is_large = 0 <= limit < os.fstat(file.fileno()).st_size
            return file.read(limit if is_large else -1)

    def list_folder(self, path: str) -> list[str]:
        return sorted(os.listdir(path))

    def walk(self, root: Found | str, max_depth: int | None = None) -> Iterator[Found]:
        """All that is below `root`, each folder before its content. Links are not entered."""
        if max_depth is not None and max_depth < 1:
            return
        try:
            entries = pinned.list_found(root)
        except (FileNotFoundError, NotADirectoryError):
            return
        yield from (each for each in entries if each.kind != "folder")
        inner = [each for each in entries if each.kind == "folder"]
        yield from inner
        for folder in inner:
            yield from self.walk(folder, None if max_depth is None else max_depth - 1)

    def flags(self, path: str) -> str:
        """A file's flags, as `lsattr` shows them."""
        listing = process.run(["lsattr", "-d", path], check=True).stdout
        return listing.partition(" ")[0].replace("-", "")


HOST = Host()
