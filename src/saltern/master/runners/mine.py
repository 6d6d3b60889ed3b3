"""Reading and refreshing the mine from the master."""

from typing import Any

from saltern.client.master import MasterClient
from saltern.messages.jobs import Job
from saltern.messages.mine import ReadMine, parse_names, present
from saltern.modules.publish import target_text
from saltern.registry import Context, runner


@runner("mine.get", effect="reads")
def get(ctx: Context, tgt: Any, fun: Any, tgt_type: str = "glob") -> dict[str, Any]:
    """Give what the targeted minions have shared under a name, whatever their `allow_tgt` says.

    Example: salt-run mine.get 'web*' network.ip_addrs
    """
    return present(ctx.node.ask(ReadMine(target_text(tgt), parse_names(fun), tgt_type)), fun)


@runner("mine.update", effect="writes")
def update(
    ctx: Context, tgt: Any, tgt_type: str = "glob", clear: bool = False, mine_functions: Any = None
) -> dict[str, Any]:
    """Have the targeted minions run their mine functions now.

    Example: salt-run mine.update 'web*'
    """
    options = {"clear": clear, "mine_functions": mine_functions}
    job = Job("mine.update", [], options, "", ctx.job.user, target_text(tgt), tgt_type)
    results = list(MasterClient(ctx.config).run(job, 30))
    ctx.retcode = int(not all(result.ok for result in results))
    return {result.minion: result.shown() for result in results}
