"""Bundles on a host: folders side by side, and a link that names the one in use."""

import contextlib
import fcntl
import glob
import lzma
import os
import re
import sys
import tarfile
import zlib
from collections.abc import Iterator

import psutil

from saltern.errors import CommandError, describe_os_error
from saltern.host.files import CHUNK_SIZE, remove_path, replace_symlink, sync_path
from saltern.host.process import which
from saltern.host.tools import run_tool

MINION = "bin/salt-minion"

_TOP_FOLDER = re.compile(r"saltern-[\w.+!]+-(?P<platform>[a-z]+-\w+)")
# Holds the archive's digest. Folders without it are the operator's or a package's, and stay.
_MARK = ".archive-sha256"


def digest_of(bundle: str) -> str:
    """Of the archive that `Bundles.unpack` made this folder from; "" if it did not."""
    try:
        with open(os.path.join(bundle, _MARK)) as file:
            return file.read().strip()
    except OSError:
        return ""


class Bundles:
    def __init__(self, link: str) -> None:
        self.link = os.path.normpath(link)
        if not os.path.islink(self.link):
            raise CommandError(f"{link} (bundle_link) is not a symbolic link to a bundle")
        self._folder = os.path.realpath(os.path.dirname(self.link))
        self._scratch = os.path.join(self._folder, ".saltern-partial")

    @property
    def current(self) -> str:
        return os.path.realpath(self.link)

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold this around any change."""
        folder = os.open(self._folder, os.O_RDONLY)
        try:
            try:
                fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise CommandError(f"Another upgrade is under way in {self._folder}") from None
            remove_path(self._scratch)  # left by a crash
            yield
        finally:
            os.close(folder)

    def unpack(self, archive: str, digest: str) -> str:
        """Return the bundle's folder, which appears only when it is whole and on the disk."""
        try:
            with tarfile.open(archive) as tar:
                top = _top_folder(tar)
                bundle = os.path.join(self._folder, f"{top}-{digest[:12]}")
                if digest_of(bundle) != digest:
                    _extract(tar, self._scratch, top, digest)
                    os.rename(os.path.join(self._scratch, top), bundle)
                    sync_path(self._folder)
                if which("restorecon"):  # under SELinux, the labels decide how a service starts
                    run_tool("restorecon", "-R", bundle, check=False)
                return bundle
        except (tarfile.TarError, EOFError, lzma.LZMAError, zlib.error) as error:
            problem = str(error).splitlines()[0].rstrip(":")
            raise CommandError(f"The bundle is truncated or damaged: {problem}") from None
        except OSError as error:
            problem = error.strerror or describe_os_error(error)
            raise CommandError(f"Cannot unpack the bundle in {self._folder}: {problem}") from None
        finally:
            remove_path(self._scratch)

    def switch_to(self, bundle: str) -> None:
        replace_symlink(self.link, os.path.relpath(bundle, self._folder))
        sync_path(self._folder)

    def prune(self) -> list[str]:
        """Remove the bundles that `unpack` made and that nothing uses, and return them."""
        found = sorted(glob.glob(f"{glob.escape(self._folder)}/saltern-*"))
        ours = [path for path in found if digest_of(path) and not os.path.islink(path)]
        uses = [f"{self.current}/", *_paths_in_use()]
        unused = [bundle for bundle in ours if not any(f"{bundle}/" in use for use in uses)]
        for bundle in unused:
            os.rename(bundle, self._scratch)  # a half-removed one must not pass for whole
            remove_path(self._scratch)
        return unused


def _top_folder(tar: tarfile.TarFile) -> str:
    top = first.name.removeprefix("./").partition("/")[0] if (first := tar.next()) else ""
    if not (named := _TOP_FOLDER.fullmatch(top)):
        raise CommandError("This is not a bundle: it must hold one saltern-VERSION-linux-ARCH")
    here = f"{os.uname().sysname.lower()}-{os.uname().machine}"
    if named["platform"] != here:
        raise CommandError(f"The bundle is for {named['platform']}, and this host is {here}")
    return top


def _extract(tar: tarfile.TarFile, scratch: str, top: str, digest: str) -> None:
    os.mkdir(scratch, 0o700)
    tar.extractall(scratch, filter="data")
    while tar.fileobj.read(CHUNK_SIZE):  # the compression's own check comes last
        pass
    bundle = os.path.join(scratch, top)
    if not os.path.isfile(os.path.join(bundle, MINION)):
        raise CommandError(f"This is not a bundle: it has no {MINION}")
    with open(os.path.join(bundle, _MARK), "w") as mark:
        mark.write(f"{digest}\n")
    for folder, _, names in os.walk(bundle):
        os.chmod(folder, 0o755)  # whatever the minion's umask is, all users run the commands
        for path in (*(os.path.join(folder, name) for name in names), folder):
            if not os.path.islink(path):
                sync_path(path)


def _paths_in_use() -> Iterator[str]:
    for process in psutil.process_iter(["exe", "cmdline"]):
        yield from filter(None, (process.info["exe"], *(process.info["cmdline"] or ())))
    # The commands of packages from salt-pip name the Python that installed them.
    for command in glob.glob(f"{glob.escape(sys.prefix)}/bin/*"):
        with contextlib.suppress(OSError), open(command, "rb") as file:
            yield os.fsdecode(file.read(1024))
