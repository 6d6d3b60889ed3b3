"""`test`: writes each event on the master's bus to the log, at the level debug."""

from saltern.client.master import MasterClient
from saltern.logs import Log
from saltern.modules.saltutil.publishing import local_master
from saltern.registry import Context

log = Log(__name__)


def start(ctx: Context) -> None:
    for event in MasterClient(local_master(ctx)).events():
        log.debug("%s %s", event.tag, event.data)
