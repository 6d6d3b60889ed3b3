"""Running functions on other minions, and runners, as far as the master permits."""

from typing import Any

from msgspec import convert

from saltern.dialect.arguments import parse_arguments
from saltern.dialect.values import as_list
from saltern.errors import ArgumentError, CommandError
from saltern.logs import Log
from saltern.messages.jobs import Result
from saltern.messages.peers import MAX_PEER_TIMEOUT, PeerPublish, PeerResults, PeerRun
from saltern.registry import Context, execution
from saltern.registry.types import Names

log = Log(__name__)


@execution("publish.publish", effect="writes", on="minion", unsupported=("via_master",))
def publish(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = None,
    tgt_type: str = "glob",
    returner: Names = (),
    timeout: float = 5,
) -> dict[str, Any]:
    """Run a function on other minions, and give the value of each that answers in time.

    The master's `peer` setting must permit it. `arg` is one argument or a list of them, in which
    `key=value` is a keyword.

    Example: salt-call publish.publish 'db*' network.ip_addrs arg='[eth0]'
    """
    answers = full_data(ctx, tgt, fun, arg, tgt_type, returner, timeout)
    return {minion: answer["ret"] for minion, answer in answers.items()}


@execution("publish.full_data", effect="writes", on="minion")
def full_data(
    ctx: Context,
    tgt: Any,
    fun: str,
    arg: Any = None,
    tgt_type: str = "glob",
    returner: Names = (),
    timeout: float = 5,
) -> dict[str, Any]:
    """Do as `publish.publish`, and give each value as `ret`, with the job's id and its status.

    Example: salt-call publish.full_data 'db*' test.ping
    """
    args, kwargs = _arguments(arg)
    request = PeerPublish(target_text(tgt), fun, args, kwargs, tgt_type, list(returner), timeout)
    answers = {}
    for result in ask_peers(ctx, request):
        if not result.returned:
            log.warning("%s on %s: %s", fun, result.minion, result.shown())
            continue
        status = {"jid": result.jid, "retcode": result.retcode, "success": result.ok}
        layout = {"out": result.outputter} if result.outputter else {}
        answers[result.minion] = {"ret": result.shown(), **status, **layout}
    return answers


@execution("publish.runner", effect="writes", on="minion")
def runner(ctx: Context, fun: str, arg: Any = None, timeout: float = 60) -> Any:
    """Run a runner on the master, whose `peer_run` setting must permit it.

    The runner is stopped after `timeout` seconds.

    Example: salt-call publish.runner manage.up
    """
    return _ask(ctx, PeerRun(fun, *_arguments(arg), timeout))


def ask_peers(ctx: Context, request: PeerPublish) -> list[Result]:
    """Where each matched minion stands, whether or not it answered."""
    results = convert(_ask(ctx, request), PeerResults).results
    for result in results:
        ctx.secrets.learn_from(result)
    return results


def target_text(tgt: Any) -> str | list[str]:
    """YAML makes a number of an id like 1001."""
    if not isinstance(tgt, str | int | float | list | tuple):
        raise ArgumentError(f"A target must be text or a list, not {tgt!r:.100}")
    return [str(each) for each in tgt] if isinstance(tgt, list | tuple) else str(tgt)


def _ask(ctx: Context, request: PeerPublish | PeerRun) -> Any:
    if not 0 < request.timeout <= MAX_PEER_TIMEOUT:
        raise ArgumentError(f"'timeout' must be above 0 and at most {MAX_PEER_TIMEOUT} seconds")
    if getattr(ctx.config, "is_masterless", True):
        raise CommandError("Peer publishing needs a minion that has a master")
    request.secrets = ctx.secrets.within([request.args, request.kwargs])
    return ctx.node.ask(request)


def _arguments(arg: Any) -> tuple[list[Any], dict[str, Any]]:
    """Text is read as on a command line; anything else is passed as it is."""
    if isinstance(arg, str) and arg.startswith("["):
        (arg,), _ = parse_arguments([arg])
    return parse_arguments(as_list(arg))
