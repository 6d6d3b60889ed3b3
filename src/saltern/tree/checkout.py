"""The commit that a folder has checked out. It is asked for every snapshot, so git is not run."""

import re
from contextlib import suppress
from pathlib import Path

_COMMIT = re.compile(r"[0-9a-f]{40,64}")


def checked_out(folder: str) -> str:
    """Empty if the folder is in no checkout, or that cannot be read."""
    with suppress(OSError, ValueError):
        for above in (real := Path(folder).resolve(), *real.parents):
            if (git := above / ".git").is_file():  # a linked worktree, or a submodule
                return _head(above / git.read_text().removeprefix("gitdir:").strip())
            if git.is_dir():
                return _head(git)
    return ""


def _head(git: Path) -> str:
    head = (git / "HEAD").read_text().strip()
    if head.startswith("ref: "):
        ref = head.removeprefix("ref: ")
        if (git / "commondir").exists():
            git /= (git / "commondir").read_text().strip()
        if (git / ref).exists():
            head = (git / ref).read_text().strip()
        else:
            lines = (git / "packed-refs").read_text().splitlines()
            head = next((line.split()[0] for line in lines if line.endswith(f" {ref}")), "")
    return head if _COMMIT.fullmatch(head) else ""
