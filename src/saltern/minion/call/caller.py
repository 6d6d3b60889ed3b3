"""`salt-call` for Python programs."""

import getpass
import os
from collections.abc import Mapping
from typing import Any

from saltern.client.jobs import value_or_error
from saltern.client.public import config_dir
from saltern.config import MinionConfig, load_minion
from saltern.messages.jobs import Job, new_jid
from saltern.minion.call.running import call


class Caller:
    """`c_path` is the minion's config file or its folder. `mopts` override what is there."""

    def __init__(
        self, c_path: str | os.PathLike[str] | None = None, mopts: Mapping[str, Any] | None = None
    ) -> None:
        self.config: MinionConfig = load_minion(config_dir(c_path or mopts), **(mopts or {}))

    def cmd(self, fun: str, /, *args: Any, **kwargs: Any) -> Any:
        """Run a function in this process. If it raises an error, so does this."""
        job = Job(fun, list(args), kwargs, new_jid(), getpass.getuser())
        return value_or_error(call(self.config, job, record=False))

    function = cmd
