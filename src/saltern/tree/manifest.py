"""A snapshot's description of one folder. Its encoding is on the wire and in minions' caches."""

from hashlib import sha256

from msgspec import Struct, msgpack


class FileEntry(Struct, frozen=True, array_like=True, gc=False):
    """A small file has a digest, a large one a stamp, and an unreadable one a problem."""

    size: int
    mode: int
    digest: str = ""
    stamp: str = ""
    problem: str = ""


class FolderEntry(Struct, frozen=True, array_like=True, gc=False):
    """The digest and length of a folder's encoded manifest."""

    digest: str
    size: int = 0


class Manifest(Struct, omit_defaults=True):
    """The folders of the topmost manifest are the environments."""

    files: dict[str, FileEntry] = {}
    folders: dict[str, FolderEntry] = {}
    links: dict[str, str] = {}
    problem: str = ""  # why the folder could not be listed
    commits: dict[str, list[str]] = {}  # in the topmost: what git calls each environment


decode_manifest = msgpack.Decoder(Manifest).decode


def digest_of(data: bytes) -> str:
    return sha256(data).hexdigest()
