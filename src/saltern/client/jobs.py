"""From Salt's arguments to a job, and from its results to Salt's shapes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from saltern.dialect.arguments import parse_value, split_keyword
from saltern.dialect.values import as_list, as_names
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.messages.automation import is_wheel
from saltern.messages.jobs import Job, Result

if TYPE_CHECKING:
    from saltern.client.master import Following, MasterClient
    from saltern.registry.running import Returned

log = Log(__name__)

UNSUPPORTED = ("ssh", "roster", "ret_config", "ret_kwargs")


def run_paced(
    client: "MasterClient",
    job: Job,
    timeout: float,
    batch: Any = None,
    batch_wait: float = 0,
    subset: int | None = None,
    failhard: bool = False,
    delimiter: str = ":",
) -> Iterator[Result]:
    """Give one result for every target, whether or not it ran the job."""
    from saltern.client.batches import batch_size, in_batches

    def run(only: list[str] | None) -> "Following":
        return client.run(job, timeout, delimiter, only)

    if batch is None and subset is None:
        following = run(None)
        _warn_of(following.unjudged)
        return iter(following)
    found = client.resolve(job.target, job.target_type, delimiter)
    _warn_of(found.unjudged)
    minions = found.matched + found.unknown
    if subset is not None:
        import random

        if subset < 1:
            raise ArgumentError("'subset' must be a number above 0")
        pool = found.connected or minions
        minions = sorted(random.sample(pool, min(subset, len(pool))))
    size = batch_size("100%" if batch is None else batch, len(minions))
    return in_batches(minions, size, run, batch_wait, failhard)


def describe(result: Result) -> dict[str, Any]:
    retcode = result.retcode or int(not result.ok)
    optional = {"out": result.outputter, "failed": not result.returned}
    facts = {"ret": result.shown(), "retcode": retcode, "jid": result.jid}
    return facts | {key: value for key, value in optional.items() if value}


def describe_run(job: Job, returned: "Returned") -> dict[str, Any]:
    """A runner's outcome, as Salt's `ret` event has it."""
    kind = "wheel" if is_wheel(job.function) else "runner"
    facts = {"fun": f"{kind}.{job.function}", "jid": job.jid, "user": job.user}
    outcome = {"return": returned.value, "success": not returned.retcode}
    return facts | {"fun_args": job.salt_arguments} | outcome


def check_wheel(name: str) -> str:
    if not is_wheel(name):
        raise ArgumentError(f"There is no wheel function '{name}'; see salt-run doc.wheel")
    return name


def value_or_error(returned: "Returned") -> Any:
    if returned.raised:
        value = returned.value
        text = value if isinstance(value, str) else "\n".join(value)
        raise CommandError(text.removeprefix("ERROR: "))
    return returned.value


def refuse_history(returned: "Returned") -> None:
    """For a value that a template or a state is about to use."""
    if returned.is_history:
        raise CommandError(
            "The stored result has masks in place of secrets, so it cannot be used as a value. "
            "Run the function again."
        )


def job_for(
    tgt: Any, tgt_type: str, function: str, args: list[Any], kwargs: dict[str, Any], ret: Any = ""
) -> Job:
    if tgt in (None, "", []) or not isinstance(tgt, str | int | float | list | tuple):
        raise ArgumentError(f"'tgt' must be a target or a list of ids, not {tgt!r:.100}")
    target = list(map(str, tgt)) if isinstance(tgt, list | tuple) else str(tgt)
    if isinstance(target, list) and tgt_type == "glob":
        tgt_type = "list"
    job = Job(function, args, kwargs, target=target, target_type=tgt_type)
    try:
        job.returners = as_names(ret or None)
    except ValueError as error:
        raise ArgumentError(f"'ret' must be {error}, not {ret!r:.100}") from None
    return job


def read_arguments(arg: Any, kwarg: Any) -> tuple[list[Any], dict[str, Any]]:
    """Salt's `arg` and `kwarg`. A `key=value` in `arg` is a keyword; all else stays as it is."""
    args, kwargs = [], {}
    for item in as_list(arg):
        if isinstance(item, str) and (pair := split_keyword(item)):
            kwargs[pair[0]] = parse_value(pair[1])
        elif isinstance(item, dict) and item.get("__kwarg__") is True:
            kwargs |= {key: value for key, value in item.items() if key != "__kwarg__"}
        else:
            args.append(item)
    return args, kwargs | read_keywords(kwarg)


def read_keywords(value: Any) -> dict[str, Any]:
    """A mapping, or a list of mappings as an SLS has them."""
    items = as_list(value or [])
    if not all(isinstance(item, dict) for item in items):
        raise ArgumentError(f"expected names with values, not {value!r:.100}")
    return {str(key): each for item in items for key, each in item.items()}


def _warn_of(unjudged: list[str]) -> None:
    if unjudged:
        message = "Left out, as the master lacks the grains or pillar that the target tests: %s"
        log.warning(message, ", ".join(unjudged[:20]))
