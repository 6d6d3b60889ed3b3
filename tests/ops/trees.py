"""Random file trees, and random plans for them."""

import os
import stat

from saltern.ops import (
    Access,
    AppendFile,
    Copy,
    Link,
    MakeFolder,
    Move,
    Parents,
    Remove,
    SetAccess,
    WriteFile,
)

NAMES = ("a", "b", "twin", "d/c", "d/e/f", "new", "made/below")
MODES = (0o600, 0o640, 0o755)


def random_bytes(random):
    return random.randbytes(random.choice((0, 10, 3000, 600_000)))


def plant(root, random):
    (root / "d/e").mkdir(parents=True)
    for name in ("a", "b", "d/c", "d/e/f"):
        (root / name).write_bytes(random_bytes(random))
        (root / name).chmod(random.choice(MODES))
    os.link(root / "a", root / "twin")
    (root / "d/link").symlink_to("../b")


def random_op(root, random, contents):
    """An operation that suits the tree as it is now."""
    path = root / random.choice(NAMES)
    content, access = contents.add(random_bytes(random)), Access(mode=random.choice(MODES))
    parents = Parents(create=True)
    if any(above.exists() and not above.is_dir() for above in path.parents):
        return Remove(str(root / path.relative_to(root).parts[0]), recursive=True)
    choices = [Link(str(path), "/nowhere", parents=parents)]
    if not path.is_dir():
        choices += [WriteFile(str(path), content, access, parents)] * 4
    if path.is_file():
        choices += [AppendFile(str(path), content)] * 2 + [SetAccess(str(path), access)]
        choices += [Copy(str(root / "copy"), source=str(path))]
        choices += [Move(str(root / "moved"), source=str(path)), Remove(str(path))]
    if not os.path.lexists(path):
        choices += [MakeFolder(str(path), Access(mode=0o750), parents)]
    if (root / "d").exists():
        choices += [Remove(str(root / "d"), recursive=True)]
    return random.choice(choices)


def describe(root):
    """What each path holds, with its mode. The draft of an interrupted write is left out."""
    found = {}
    for path in root.rglob("*"):
        name, status = str(path.relative_to(root)), path.lstat()
        if ".saltern-" not in name:
            held = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
            found[name] = (os.readlink(path) if path.is_symlink() else held, status.st_mode)
    return found
