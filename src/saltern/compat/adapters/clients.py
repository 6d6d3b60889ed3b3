"""Commanding the master on this host: `salt.client`, `salt.runner` and `salt.wheel`."""

from collections.abc import Iterator
from typing import Any

from saltern.client import public
from saltern.client.jobs import check_wheel
from saltern.compat.adapters.calling import clean_kwargs
from saltern.compat.dunders import plain
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.config import MasterConfig
from saltern.messages.jobs import Job, Result
from saltern.modules.saltutil import runner
from saltern.modules.saltutil.publishing import local_master, sign
from saltern.registry import Context
from saltern.secrecy.known import Secrets


def master_config(path: str | None = None, **_: Any) -> dict[str, Any]:
    """The settings of the master that the caller runs on or beside, whatever `path` is."""
    ctx = calling_runtime().ctx
    with as_salt_errors():
        return Context(local_master(ctx), ctx.node).opts


class _InAJob:
    """It serves the master that its maker runs on or beside, and reads no other config."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self._ctx, self.opts = calling_runtime().ctx, master_config()
        self.config = local_master(self._ctx)

    def _sign(self, job: Job) -> Job:
        job.args, job.kwargs = plain(job.args), plain(job.kwargs)
        return sign(self._ctx, job)

    def _receive(self, result: Result) -> None:
        self._ctx.secrets.learn_from(result)


class LocalClient(_InAJob, public.LocalClient):
    def cmd_iter(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, dict[str, Any]]]:
        with as_salt_errors():
            yield from super().cmd_iter(*plain(list(args)), **plain(kwargs))

    def run_job(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        with as_salt_errors():
            return super().run_job(*plain(list(args)), **plain(kwargs))


class RunnerClient(_InAJob, public.RunnerClient):
    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: Any = None,
        kwarg: Any = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        """On a master it runs in this process, so it works while the daemon is down."""
        retcode = self._ctx.retcode  # the caller decides what a failure means for its own job
        try:
            with as_salt_errors():
                return runner.runner(self._ctx, fun, plain(arg), plain(kwarg), full_return)
        finally:
            self._ctx.retcode = retcode


class WheelClient(RunnerClient, public.WheelClient):
    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        with as_salt_errors():
            check_wheel(fun)
        return super().cmd(fun, *args, **kwargs)


def run_runner(name: str, *args: Any, **kwargs: Any) -> Any:
    """`saltutil.runner`, as extensions call it.

    A secret store's runner answers with its settings and a new token. They are hidden in the log,
    but are not among the secrets of the pillar that is being rendered, which go to the minion.
    """
    ctx = calling_runtime().ctx
    node: Any = ctx.node
    own = ctx.secrets
    if name.partition(".")[0] in ctx.config.secret_stores and isinstance(ctx.config, MasterConfig):
        node.secrets = ctx.shared(_credentials)
    try:
        with as_salt_errors():
            given = clean_kwargs(**plain(kwargs))
            return runner.runner(ctx, name, *plain(list(args)), **given)
    finally:
        node.secrets = own


def _credentials(ctx: Context) -> Secrets:
    return Secrets(ctx.config)
