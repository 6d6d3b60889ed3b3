"""Giving secrets to a program as temporary files."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from saltern.host.accounts import uid_of


@contextmanager
def private_files(files: Mapping[str, bytes], user: str | None) -> Iterator[str]:
    """Yield a folder of these files, by relative path, that `user` alone can read."""
    from tempfile import TemporaryDirectory

    with TemporaryDirectory(prefix="saltern-") as folder:
        for name, content in files.items():
            path = os.path.join(folder, name)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                file.write(content)
        if user:
            # The top comes last, so the user cannot swap in a link on the way.
            for parent, _, names in os.walk(folder, topdown=False):
                for path in (*(os.path.join(parent, name) for name in names), parent):
                    os.chown(path, uid_of(user), -1)
        yield folder
