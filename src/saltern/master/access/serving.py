"""Adding logins to a master."""

from saltern.daemon.requests import Table
from saltern.master.access.logins import Logins
from saltern.master.access.metrics import Meter
from saltern.master.parts import Parts
from saltern.master.requests.operators import Bearer, BearerDesk, for_owner
from saltern.master.workers.pillar_pool import PillarPool
from saltern.messages.access import IssueTicket, LogIn, LogOut, OnBehalf, ReadMetrics


def install(parts: Parts, pillar: PillarPool) -> None:
    core = parts.core
    logins, meter = Logins(core), Meter(core, pillar)
    core.dispatcher.observers.append(meter.observe)
    core.tasks.every(60, logins.prune)

    from_bearers: Table[Bearer] = Table("master")
    from_bearers.add(BearerDesk(core, parts.publisher, parts.from_operators).handlers())
    from_bearers.add({LogOut: lambda bearer, _: logins.log_out(bearer)})
    # Only the owner, which is salt-api, can be believed about where a login comes from.
    parts.from_operators.add(
        for_owner(
            {
                LogIn: lambda _, request: logins.log_in(request),
                IssueTicket: lambda _, request: logins.issue_ticket(request),
                ReadMetrics: lambda *_: meter.read(logins.waiting),
                OnBehalf: lambda _, asked: from_bearers.dispatch(
                    logins.bearer(asked.token), asked.request
                ),
            }
        )
    )
