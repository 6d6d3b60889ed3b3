"""What Salt adds to `logging.Logger`, and so what modules written for it expect."""

import logging
from typing import Any

from saltern.logs import LEVELS


class Logger(logging.Logger):
    def profile(self, msg: object, *args: object, **kwargs: Any) -> None:
        self.log(LEVELS["profile"], msg, *args, **kwargs)

    def trace(self, msg: object, *args: object, **kwargs: Any) -> None:
        self.log(LEVELS["trace"], msg, *args, **kwargs)

    def garbage(self, msg: object, *args: object, **kwargs: Any) -> None:
        self.log(LEVELS["garbage"], msg, *args, **kwargs)

    def _log(self, *args: Any, exc_info_on_loglevel: int | None = None, **kwargs: Any) -> None:
        if exc_info_on_loglevel is not None:
            kwargs["exc_info"] = self.isEnabledFor(exc_info_on_loglevel)
        kwargs["stacklevel"] = kwargs.get("stacklevel", 1) + 1  # this frame is not the caller
        super()._log(*args, **kwargs)
