"""What a short-lived program does before its other imports, so as to start fast."""

import gc
import sys


def tune() -> None:
    gc.set_threshold(100_000)  # imports and parsing make much that lasts, and little garbage
    # msgspec takes `typing_extensions` if it happens to be installed, and with it `inspect` and
    # `ast`: a tenth of a short command's time, for nothing that `typing` lacks.
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            import msgspec  # noqa: F401
        finally:
            del sys.modules["typing_extensions"]
