"""Adding to apt's cache while another apt holds its lock."""

import os
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from tempfile import TemporaryDirectory

from saltern.modules.pkg.files import files_in

_PREFIX = "saltern-"
_ABANDONED_AFTER = 86_400  # seconds; a job that is killed leaves its folder


def download_beside(cache: str, download: Callable[[str], None]) -> list[str]:
    """Let `download` fill a copy of the cache, move the new files in, and list them."""
    parent = os.path.dirname(cache)
    _remove_abandoned(parent)
    with TemporaryDirectory(prefix=_PREFIX, dir=parent) as folder:
        os.chmod(folder, 0o755)  # apt downloads as another user
        os.mkdir(f"{folder}/partial")
        for path in files_in(cache, ".deb"):
            with suppress(FileNotFoundError):
                os.link(path, f"{folder}/{os.path.basename(path)}")
        had = set(os.listdir(folder))
        download(folder)
        new = sorted({*map(os.path.basename, files_in(folder, ".deb"))} - had)
        for name in new:
            os.rename(f"{folder}/{name}", f"{cache}/{name}")
    return [f"{cache}/{name}" for name in new]


def _remove_abandoned(parent: str) -> None:
    for name in os.listdir(parent):
        path, oldest = f"{parent}/{name}", time.time() - _ABANDONED_AFTER
        with suppress(FileNotFoundError):
            if name.startswith(_PREFIX) and os.path.getmtime(path) < oldest:
                shutil.rmtree(path)
