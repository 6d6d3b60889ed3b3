"""Commanding the master on this host: `salt.client`, `salt.runner` and `salt.wheel`."""

from collections.abc import Iterator
from typing import Any

from saltern.client.master import MasterClient
from saltern.compat.dunders import plain
from saltern.compat.faults import as_salt_errors
from saltern.compat.runtime import calling_runtime
from saltern.errors import ArgumentError
from saltern.modules.saltutil import publishing, runner
from saltern.modules.saltutil.publishing import Pace, job_for, local_master, read_arguments
from saltern.registry import Context


def master_config(path: str | None = None, **_: Any) -> dict[str, Any]:
    """The settings of the master that the caller runs on or beside, whatever `path` is."""
    ctx = calling_runtime().ctx
    with as_salt_errors():
        return Context(local_master(ctx), ctx.node).opts


class _Client:
    """It serves the master that its maker runs on or beside, and reads no other config."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self._ctx = calling_runtime().ctx
        self.opts = master_config()

    def __enter__(self) -> Any:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """Each call has a connection of its own, so there is nothing to close."""


class LocalClient(_Client):
    def cmd(self, *args: Any, full_return: bool = False, **kwargs: Any) -> dict[str, Any]:
        """A target that gave no result has False, as in Salt."""
        return {
            minion: each if full_return else not each.get("failed") and each["ret"]
            for answer in self.cmd_iter(*args, **kwargs)
            for minion, each in answer.items()
        }

    def cmd_iter(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        **options: Any,
    ) -> Iterator[dict[str, dict[str, Any]]]:
        with as_salt_errors():
            if asked := [name for name in publishing.UNSUPPORTED if options.get(name)]:
                raise ArgumentError(f"LocalClient: Saltern does not support '{asked[0]}'")
            job = job_for(tgt, tgt_type, fun, *read_arguments(plain(arg), plain(kwarg)), ret)
            pace = {name: options[name] for name in Pace.__struct_fields__ if name in options}
            for result in publishing.publish(self._ctx, job, Pace(timeout, **pace)):
                yield {result.minion: publishing.describe(result)}

    cmd_iter_no_block = cmd_iter

    def cmd_batch(
        self, tgt: Any, fun: str, arg: Any = (), tgt_type: str = "glob", **options: Any
    ) -> Iterator[dict[str, Any]]:
        options = {"batch": "10%", "tgt_type": tgt_type} | options
        for answer in self.cmd_iter(tgt, fun, arg, **options):
            yield {minion: each["ret"] for minion, each in answer.items()}

    def cmd_subset(
        self, tgt: Any, fun: str, arg: Any = (), tgt_type: str = "glob", **options: Any
    ) -> dict[str, Any]:
        options.setdefault("subset", 3)
        return self.cmd(tgt, fun, arg, tgt_type=tgt_type, **options)

    def run_job(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        **_: Any,
    ) -> dict[str, Any]:
        with as_salt_errors():
            job = job_for(tgt, tgt_type, fun, *read_arguments(plain(arg), plain(kwarg)), ret)
            started = MasterClient(local_master(self._ctx)).start(publishing.sign(self._ctx, job))
        return {"jid": started.jid, "minions": started.minions} if started.minions else {}

    def cmd_async(self, *args: Any, **kwargs: Any) -> str | int:
        jid: str | int = self.run_job(*args, **kwargs).get("jid", 0)
        return jid


class RunnerClient(_Client):
    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: Any = None,
        kwarg: Any = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        retcode = self._ctx.retcode  # the caller decides what a failure means for its own job
        try:
            with as_salt_errors():
                return runner.runner(self._ctx, fun, plain(arg), plain(kwarg), full_return)
        finally:
            self._ctx.retcode = retcode


class WheelClient(RunnerClient):
    def cmd(self, fun: str, *args: Any, **kwargs: Any) -> Any:
        with as_salt_errors():
            runner.check_wheel(fun)
        return super().cmd(fun, *args, **kwargs)
