"""Running instant, harmless functions in the minion's own process."""

import os

from saltern.config import MinionConfig
from saltern.daemon.results import run_job
from saltern.messages.jobs import Job, Result
from saltern.minion.connection import MinionConnection
from saltern.minion.node import MinionNode
from saltern.registry import Context
from saltern.registry.context import JobInfo
from saltern.registry.functions import Function, Kind, find_built_in
from saltern.secrecy.arguments import job_to_keep

# Their `data` functions are instant and need no pillar. Other modules would stay in memory.
_MODULES = ("test", "grains")


class _NoExtensions:
    """Users' code never runs in the minion's own process."""

    def find(self, kind: Kind, name: str) -> Function | None:
        return None

    def names(self, kind: Kind) -> list[str]:
        return []

    def sources(self, kind: str) -> dict[str, str]:
        return {}

    def namespace(self) -> dict[str, object]:
        return {}

    def reload(self) -> None:
        pass


class Inline:
    def __init__(self, config: MinionConfig) -> None:
        self._config = config
        self._claims: dict[str, tuple[int, bool]] = {}

    def run(self, job: Job, grains: bytes) -> Result | None:
        """None means that the job needs a process of its own."""
        module = job.function.partition(".")[0]
        if module not in _MODULES or job.returners or self._config.returners:
            return None
        if module in self._config.providers:
            return None
        function = find_built_in("modules", job.function)
        if not function or function.effect != "data":
            return None
        if job_to_keep(self._config, job) is not job:
            return None
        node = MinionNode(self._config, MinionConnection(self._config), grains)
        ctx = Context(self._config, node, JobInfo(job.jid, job.function, job.user))
        sources = node.extensions(ctx).sources("modules")
        if module in sources or any(map(self._may_override, sources.values())):
            return None
        ctx.extensions = _NoExtensions()
        _, result = run_job(ctx, job)
        return None if result.is_redacted else result  # only a process can send both answers

    def _may_override(self, path: str) -> bool:
        """Whether a user's module could take one of those names through `__virtualname__`."""
        path = os.path.join(path, "__init__.py") if os.path.isdir(path) else path
        try:
            changed = os.stat(path).st_ctime_ns
            if self._claims.get(path, (None,))[0] != changed:
                with open(path, errors="replace") as file:
                    text = file.read().replace("'", '"')
                claims = any(
                    f'{lead} "{m}"' in text for m in _MODULES for lead in ("__ =", "return")
                )
                self._claims[path] = (changed, claims)
        except OSError:
            return False
        return self._claims[path][1]
