"""What a feature of the master is given to install itself with."""

import contextlib

from msgspec import Struct

from saltern.daemon.requests import Table
from saltern.master.core import Core
from saltern.master.fleet.sessions import Session
from saltern.master.jobs.publishing import Publisher
from saltern.master.requests.operators import Operator
from saltern.master.workers.runner_pool import RunnerPool


class Parts(Struct, frozen=True):
    core: Core
    publisher: Publisher
    runners: RunnerPool
    from_nodes: Table[Session]
    from_operators: Table[Operator]  # guard what is added with `operators.for_owner`
    cleanup: contextlib.AsyncExitStack
