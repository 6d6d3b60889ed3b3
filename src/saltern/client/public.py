"""Salt's Python clients, for scripts, for users' modules and for salt-api."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Self

import msgspec

from saltern.client.jobs import (
    UNSUPPORTED,
    check_wheel,
    describe,
    describe_run,
    job_for,
    read_arguments,
    run_paced,
    value_or_error,
)
from saltern.client.master import MasterClient
from saltern.config import MasterConfig, load_master
from saltern.dialect.arguments import parse_arguments
from saltern.errors import ArgumentError
from saltern.messages.automation import RunRunner, is_wheel
from saltern.messages.jobs import Job, Result, new_jid
from saltern.registry.running import Returned

Settings = MasterConfig | Mapping[str, Any] | str | os.PathLike[str] | None

_Seconds = Annotated[float, msgspec.Meta(ge=0, le=30 * 86_400)]
_CREDENTIALS = ("eauth", "username", "password", "token")


class _Options(msgspec.Struct):
    """Numbers may come as text, from a form."""

    tgt_type: str = "glob"
    timeout: _Seconds | None = None
    batch: int | str | None = None
    batch_wait: _Seconds = 0
    subset: int | None = None
    failhard: bool = False
    delimiter: str = ":"
    metadata: dict[str, Any] = {}


def config_dir(settings: Mapping[str, Any] | str | os.PathLike[str] | None) -> str | None:
    """Salt names the config file, or passes options that were read from it."""
    path = settings.get("conf_file") if isinstance(settings, Mapping) else settings
    if not path:
        return None
    return os.fspath(path) if os.path.isdir(path) else os.path.dirname(os.path.abspath(path))


class _Client:
    """Each call has a connection of its own, so threads may share a client."""

    def __init__(self, c_path: Settings = None, mopts: Settings = None, **more: Any) -> None:
        given = mopts or more.get("opts") or c_path
        self.config = given if isinstance(given, MasterConfig) else load_master(config_dir(given))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """There is nothing to close."""

    def _sign(self, job: Job) -> Job:
        return job

    def _receive(self, result: Result) -> None:
        """Called with each result that the caller is about to get."""

    @contextlib.contextmanager
    def _master(self, options: Mapping[str, Any]) -> Iterator[MasterClient]:
        """With credentials, a call has that user's permissions and not this process's."""
        if all(options.get(name) is None for name in _CREDENTIALS):
            yield MasterClient(self.config)
        elif options.get("token") is not None:
            yield MasterClient(self.config, str(options["token"]))
        else:
            from saltern.messages.access import LogIn, Login, LogOut

            eauth, user, password = (str(options.get(name) or "") for name in _CREDENTIALS[:3])
            token = MasterClient(self.config).ask(LogIn(eauth, user, password), Login).token
            try:
                yield MasterClient(self.config, token)
            finally:
                MasterClient(self.config, token).ask(LogOut())


class LocalClient(_Client):
    """Runs functions on minions. `c_path` is the master's config file or its folder."""

    def cmd(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        timeout: float | None = None,
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        full_return: bool = False,
        kwarg: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Give each minion's value. A target that gave no result has False, as in Salt."""
        answers = self.cmd_iter(tgt, fun, arg, timeout, tgt_type, ret, kwarg, jid=jid, **options)
        return {
            minion: each if full_return else not each.get("failed") and each["ret"]
            for answer in answers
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
        """Give `{minion: {ret, retcode, jid}}` for each target as it answers."""
        how = _read(options | {"timeout": timeout, "tgt_type": tgt_type})
        job = self._job(tgt, fun, arg, ret, kwarg, how)
        pace = (how.timeout or self.config.timeout, how.batch, how.batch_wait, how.subset)
        with self._master(options) as master:
            for result in run_paced(master, job, *pace, how.failhard, how.delimiter):
                self._receive(result)
                yield {result.minion: describe(result)}

    def cmd_iter_no_block(self, *args: Any, **kwargs: Any) -> Iterator[dict[str, dict[str, Any]]]:
        return self.cmd_iter(*args, **kwargs)

    def cmd_batch(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        batch: Any = "10%",
        **options: Any,
    ) -> Iterator[dict[str, Any]]:
        """Give `{minion: value}` for each target, with `batch` of them at work at a time."""
        options |= {"tgt_type": tgt_type, "ret": ret, "kwarg": kwarg, "batch": batch}
        for answer in self.cmd_iter(tgt, fun, arg, **options):
            yield {minion: each["ret"] for minion, each in answer.items()}

    def cmd_subset(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        kwarg: Any = None,
        subset: int = 3,
        **options: Any,
    ) -> dict[str, Any]:
        """As `cmd`, on `subset` of the targets, chosen at random."""
        options |= {"tgt_type": tgt_type, "ret": ret, "kwarg": kwarg, "subset": subset}
        return self.cmd(tgt, fun, arg, **options)

    def run_job(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        timeout: float | None = None,
        jid: str = "",
        kwarg: Any = None,
        **options: Any,
    ) -> dict[str, Any]:
        """Start a job, and give its `jid` and `minions`; nothing if no minion matches."""
        how = _read(options | {"tgt_type": tgt_type, "jid": jid, "timeout": timeout})
        if how.batch is not None or how.subset is not None:
            raise ArgumentError("A job that is not waited for can have no batch and no subset")
        with self._master(options) as master:
            job = self._job(tgt, fun, arg, ret, kwarg, how)
            started = master.start(job, how.delimiter, timeout=how.timeout)
        return {"jid": started.jid, "minions": started.minions} if started.minions else {}

    def cmd_async(
        self,
        tgt: Any,
        fun: str,
        arg: Any = (),
        tgt_type: str = "glob",
        ret: str = "",
        jid: str = "",
        kwarg: Any = None,
        **options: Any,
    ) -> str | int:
        """Start a job, and give its id; 0 if no minion matches."""
        started = self.run_job(tgt, fun, arg, tgt_type, ret, jid=jid, kwarg=kwarg, **options)
        return str(started["jid"]) if started else 0

    def _job(self, tgt: Any, fun: str, arg: Any, ret: str, kwarg: Any, how: _Options) -> Job:
        job = job_for(tgt, how.tgt_type, _function(fun), *read_arguments(arg, kwarg), ret)
        job.metadata = how.metadata
        return self._sign(job)


class RunnerClient(_Client):
    """Runs runner functions in the master. A `low` is `fun`, `arg`, `kwarg`, and more keywords."""

    def cmd(
        self,
        fun: str,
        arg: Any = None,
        pub_data: Any = None,
        kwarg: Any = None,
        print_event: bool = True,
        full_return: bool = False,
    ) -> Any:
        """Give the function's value. If it raises an error so does this, without `full_return`."""
        job = Job(self._checked(fun), *read_arguments(arg, kwarg), new_jid())
        returned = MasterClient(self.config).ask(RunRunner(self._sign(job)), Returned)
        return describe_run(job, returned) if full_return else value_or_error(returned)

    def cmd_sync(
        self, low: Mapping[str, Any], timeout: float | None = None, full_return: bool = False
    ) -> Any:
        """Give the value, or an error's text. After `timeout` seconds the runner is killed."""
        job = self._job(low)
        job.time_limit = _read({"timeout": timeout}).timeout
        with self._master(low) as master:
            returned = master.ask(RunRunner(job), Returned)
        if full_return:
            return {"tag": f"{_tag(job)}/ret", "data": describe_run(job, returned)}
        return returned.value

    def cmd_async(self, low: Mapping[str, Any]) -> dict[str, str]:
        """Start the function, and give its `jid` and the `tag` of its events."""
        job = self._job(low)
        with self._master(low) as master:
            master.ask(RunRunner(job, wait=False))
        return {"tag": _tag(job), "jid": job.jid}

    def _job(self, low: Mapping[str, Any]) -> Job:
        taken = ("fun", "arg", "kwarg", "client", *_CREDENTIALS)
        args, kwargs = read_arguments(low.get("arg"), low.get("kwarg"))
        kwargs = {key: value for key, value in low.items() if key not in taken} | kwargs
        job = Job(self._checked(low.get("fun")), parse_arguments(args)[0], kwargs, new_jid())
        return self._sign(job)

    def _checked(self, fun: Any) -> str:
        return _function(fun)


class WheelClient(RunnerClient):
    """Runs the wheel functions, such as `key.accept`."""

    def cmd_sync(
        self, low: Mapping[str, Any], timeout: float | None = None, full_return: bool = True
    ) -> Any:
        """Give the `tag` and the `data` of the function's event. Its value is `data.return`."""
        event = super().cmd_sync(low, timeout, full_return=True)
        tag = event["tag"].removesuffix("/ret")
        return {"tag": tag, "data": event["data"] | {"tag": tag}}

    def _checked(self, fun: Any) -> str:
        return check_wheel(_function(fun))


def _read(options: Mapping[str, Any]) -> _Options:
    if asked := [name for name in (*UNSUPPORTED, "jid") if options.get(name)]:
        raise ArgumentError(f"LocalClient: Saltern does not support '{asked[0]}'")
    given = {name: value for name, value in options.items() if value is not None}
    if "expr_form" in given:  # Salt's old name, which pepper's library still sends
        given["tgt_type"] = given["expr_form"]
    try:
        return msgspec.convert(given, _Options, strict=False)
    except msgspec.ValidationError as error:
        raise ArgumentError(str(error)) from None


def _function(name: Any) -> str:
    if not name or not isinstance(name, str):
        raise ArgumentError(f"'fun' must be the name of one function, not {name!r:.100}")
    return name


def _tag(job: Job) -> str:
    return f"salt/{'wheel' if is_wheel(job.function) else 'run'}/{job.jid}"
