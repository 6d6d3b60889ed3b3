"""Giving freed memory back to the system."""

import ctypes

# Only glibc has it, and only glibc needs it: it keeps free pages that lie below one in use.
_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def release_free_memory() -> None:
    """Without this, a daemon stays as large as its largest burst."""
    if _malloc_trim:
        _malloc_trim(0)
